// Package kubetest is a Kubernetes cluster in memory, for the controllers' unit tests.
//
// A test makes a [Cluster], builds a Reconciler from its fields, calls [Reconcile], and compares the
// requests that were sent with [Cluster.ExpectWrites]. It can hold the cache back, fail a request, or
// change an object just before a request arrives.
//
// The objects live in controller-runtime's fake client. That checks resource versions, finalizers and
// the status subresource, but it does not validate, default or count generations, and nothing watches
// it. The scenarios in test/scenarios cover those with a real API server.
package kubetest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/uuid"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/kube/derived"
	"github.com/mooring-eip/mooring/internal/kube/lease"
	"github.com/mooring-eip/mooring/internal/kube/lock"
	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/report"
)

// Namespace is the operator's namespace, which holds the locks and the agents' leases.
const Namespace = "mooring"

// Cluster is an API server and the operator's cache of it.
type Cluster struct {
	// Client reads the cache and writes, as a controller's does. Its writes are logged.
	Client client.Client
	// APIReader reads the API server, as a controller's does. Its reads are logged.
	APIReader client.Reader
	// ExternalIPs lists the cached ExternalIPs.
	ExternalIPs store.ExternalIPLister
	// OwnWrites tells how far Client's cache has come.
	OwnWrites *store.OwnWrites
	// Server is for the test's own reads and writes, which are never logged, stale or failed.
	Server client.Client
	// Log writes to the test's output.
	Log logrus.FieldLogger

	t      *testing.T
	scheme *runtime.Scheme

	mu sync.Mutex
	// cache is Server, or a copy of it while the cache is frozen.
	cache    client.Reader
	requests []request
	failures map[string]error
	hooks    map[string]func()
}

// New returns a cluster that has copies of the given objects, with their status. Each given object gets
// a UID if it has none, and the resource version of its copy.
func New(t *testing.T, objects ...client.Object) *Cluster {
	t.Helper()
	log := logrus.New()
	log.SetOutput(t.Output())
	c := &Cluster{
		Log:      log,
		t:        t,
		scheme:   newScheme(t),
		failures: map[string]error{},
		hooks:    map[string]func(){},
	}

	server := c.newFake(withExternalIPCRD(objects))
	c.Server = server
	c.cache = server
	c.Client = interceptor.NewClient(server, c.clientFuncs())
	c.APIReader = apiReader{cluster: c}
	c.OwnWrites = &store.OwnWrites{Cache: c.Client}
	c.ExternalIPs = func(ctx context.Context) ([]*v1alpha1.ExternalIP, error) {
		return store.ListExternalIPs(ctx, c.Client)
	}
	return c
}

// newScheme adds the kinds of which the operator reads only the metadata.
func newScheme(t *testing.T) *runtime.Scheme {
	t.Helper()
	scheme, err := store.NewScheme()
	if err := errors.Join(err, apiextensionsv1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	return scheme
}

// withExternalIPCRD adds the CRD that store.IsUninstalling reads, unless the test brings its own.
func withExternalIPCRD(objects []client.Object) []client.Object {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Name = "externalips." + v1alpha1.GroupVersion.Group
	if slices.ContainsFunc(objects, func(object client.Object) bool { return object.GetName() == crd.Name }) {
		return objects
	}
	return append(slices.Clone(objects), crd)
}

func (c *Cluster) newFake(objects []client.Object) client.WithWatch {
	for _, object := range objects {
		ensureUID(object)
	}
	// The default tracker also keeps managed fields, which is slow and which no controller reads.
	tracker := clienttesting.NewObjectTracker(c.scheme, serializer.NewCodecFactory(c.scheme).UniversalDecoder())
	b := fake.NewClientBuilder().
		WithScheme(c.scheme).
		WithObjectTracker(tracker).
		WithStatusSubresource(&v1alpha1.ExternalIP{}, &v1alpha1.ExternalIPPool{}).
		WithObjects(objects...)
	c.must(store.AddIndexes(c.t.Context(), builderIndexer{builder: b}))
	return b.Build()
}

func ensureUID(object client.Object) {
	if object.GetUID() == "" {
		object.SetUID(uuid.NewUUID())
	}
}

// builderIndexer gives a fake client the indexes of the real cache.
type builderIndexer struct {
	builder *fake.ClientBuilder
}

func (i builderIndexer) IndexField(_ context.Context, kind client.Object, name string, f client.IndexerFunc) error {
	i.builder.WithIndex(kind, name, f)
	return nil
}

// FreezeCache makes Client's reads return the objects as they are now, until ThawCache.
func (c *Cluster) FreezeCache() {
	cachedKinds := []client.ObjectList{
		&v1alpha1.ExternalIPList{},
		&v1alpha1.ExternalIPPoolList{},
		&corev1.NodeList{},
		&corev1.PodList{},
		&corev1.ServiceList{},
		&corev1.NamespaceList{},
		&corev1.ConfigMapList{},
		&discoveryv1.EndpointSliceList{},
		&coordinationv1.LeaseList{},
		&appsv1.StatefulSetList{},
		&apiextensionsv1.CustomResourceDefinitionList{},
	}
	var objects []client.Object
	for _, list := range cachedKinds {
		c.must(c.Server.List(c.t.Context(), list))
		c.must(meta.EachListItem(list, func(item runtime.Object) error {
			if object, ok := item.(client.Object); ok {
				objects = append(objects, object)
			}
			return nil
		}))
	}
	c.setCache(c.newFake(objects))
}

// ThawCache lets the cache catch up with the API server, and keep up with it.
func (c *Cluster) ThawCache() {
	c.setCache(c.Server)
}

func (c *Cluster) setCache(reader client.Reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cache = reader
}

func (c *Cluster) currentCache() client.Reader {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cache
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Locks returns a Locker whose requests are logged.
func (c *Cluster) Locks() *lock.Locker {
	return &lock.Locker{
		Client:    c.Client,
		APIReader: c.APIReader,
		Namespace: Namespace,
		Log:       c.Log,
	}
}

// Leases returns a client of the agents' leases whose writes are logged.
func (c *Cluster) Leases() lease.Client {
	return lease.Client{
		Client:    c.Client,
		Namespace: Namespace,
	}
}

// Events returns a Recorder whose events are logged among the writes.
func (c *Cluster) Events() report.Recorder {
	return report.Recorder{
		Client: c.Client,
		Log:    c.Log,
	}
}

// Derived returns an Applier whose requests are logged.
func (c *Cluster) Derived() derived.Applier {
	return derived.Applier{
		Client:    c.Client,
		APIReader: c.APIReader,
	}
}

// Workloads returns a WorkloadReader for a cluster that has none of the optional CRDs.
func (c *Cluster) Workloads() store.WorkloadReader {
	optional := map[v1alpha1.ClaimKind]store.OptionalKind{}
	for _, kind := range claim.WorkloadKinds() {
		if kind.OptionalCRD {
			optional[kind.Name] = absentKind{}
		}
	}
	return store.WorkloadReader{
		Cache:     c.Client,
		APIReader: c.APIReader,
		Optional:  optional,
	}
}

// absentKind is a kind whose CRD is not installed.
type absentKind struct{}

func (absentKind) List() ([]claim.Object, bool) { return nil, true }

func (absentKind) Read(context.Context, claim.Key) (claim.Object, error) { return nil, nil }

func (absentKind) Subscribe(notify func([]claim.Key)) { notify(nil) }

// Reconcile reconciles the object that is named "name" or "namespace/name", once.
func Reconcile(t *testing.T, reconciler reconcile.Reconciler, name string) (reconcile.Result, error) {
	t.Helper()
	return reconciler.Reconcile(t.Context(), reconcile.Request{NamespacedName: parseKey(name)})
}

// ExpectRequeue reconciles once. It fails the test if there is an error, or unless the reconciler asks to
// run again after the given delay. A delay of zero means that it waits for an event.
func ExpectRequeue(t *testing.T, reconciler reconcile.Reconciler, name string, after time.Duration) {
	t.Helper()
	result, err := Reconcile(t, reconciler, name)
	if err != nil || result.RequeueAfter != after {
		t.Fatalf("reconciling %s gave RequeueAfter %v and the error %v, want %v", name, result.RequeueAfter, err, after)
	}
}

// ExpectError reconciles once, and fails the test unless that returns the given error.
func ExpectError(t *testing.T, reconciler reconcile.Reconciler, name string, want error) {
	t.Helper()
	if _, err := Reconcile(t, reconciler, name); !errors.Is(err, want) {
		t.Fatalf("reconciling %s gave the error %v, want %v", name, err, want)
	}
}

// Get returns the API server's object that is named "name" or "namespace/name", or nil.
func Get[T any, P interface {
	*T
	client.Object
}](c *Cluster, name string) P {
	c.t.Helper()
	object, err := store.Get[T, P](c.t.Context(), parseKey(name), c.Server)
	c.must(err)
	return object
}

// Edit changes an object on the API server, and its status too, as someone other than the operator
// would. The object is named as for Get.
func Edit[T any, P interface {
	*T
	client.Object
}](c *Cluster, name string, edit func(P)) {
	c.t.Helper()
	object := Get[T, P](c, name)
	if object == nil {
		c.t.Fatalf("there is no %T %s to edit", object, name)
	}
	edit(object)
	// The update replaces the edited status with the stored one, so a copy keeps it.
	withStatus, _ := object.DeepCopyObject().(P)
	c.must(c.Server.Update(c.t.Context(), object))

	// The fake client answers NotFound for a kind that has no status.
	withStatus.SetResourceVersion(object.GetResourceVersion())
	c.must(client.IgnoreNotFound(c.Server.Status().Update(c.t.Context(), withStatus)))
}

func parseKey(name string) client.ObjectKey {
	namespace, rest, namespaced := strings.Cut(name, "/")
	if !namespaced {
		return client.ObjectKey{Name: name}
	}
	return client.ObjectKey{
		Namespace: namespace,
		Name:      rest,
	}
}
