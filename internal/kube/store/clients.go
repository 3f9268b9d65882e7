package store

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/mooring-eip/mooring/api/v1alpha1"
)

// RequestTimeout bounds a request to the API server. Moving an address can cut the connection that a
// request is on, and the request would then hang.
const RequestTimeout = 5 * time.Second

// NewScheme returns a scheme of the kinds that the operator reads or writes whole.
func NewScheme() (*runtime.Scheme, error) {
	kinds := runtime.NewSchemeBuilder(
		corev1.AddToScheme,
		appsv1.AddToScheme,
		coordinationv1.AddToScheme,
		discoveryv1.AddToScheme,
		v1alpha1.AddToScheme,
	)
	scheme := runtime.NewScheme()
	return scheme, kinds.AddToScheme(scheme)
}

// NewClients returns a client that reads the manager's cache and writes, and a reader of the API
// server. They stand in for mgr.GetClient and mgr.GetAPIReader, which share their configuration with
// the cache's watches and so cannot have a timeout.
func NewClients(mgr manager.Manager) (cached client.Client, apiReader client.Reader, err error) {
	config := rest.CopyConfig(mgr.GetConfig())
	config.Timeout = RequestTimeout
	config.QPS = -1 // The API server's priority and fairness limits the rate.
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, nil, fmt.Errorf("making the Kubernetes client: %w", err)
	}

	options := client.Options{
		HTTPClient: httpClient,
		Scheme:     mgr.GetScheme(),
		Mapper:     mgr.GetRESTMapper(),
	}
	apiReader, err = client.New(config, options)
	if err != nil {
		return nil, nil, fmt.Errorf("making the Kubernetes client: %w", err)
	}
	options.Cache = &client.CacheOptions{Reader: mgr.GetCache()}
	cached, err = client.New(config, options)
	if err != nil {
		return nil, nil, fmt.Errorf("making the Kubernetes client: %w", err)
	}
	return cached, apiReader, nil
}
