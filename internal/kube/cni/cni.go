// Package cni reads the settings of the cluster's network plugins.
//
// They are in a few objects of other namespaces, which the operator may get by name and may not watch.
// So they are read only when a decision turns on them, and are remembered for a while.
package cni

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mooring-eip/mooring/internal/kube/store"
	"github.com/mooring-eip/mooring/internal/model"
)

const (
	// lifetime is how long the settings are remembered, and so how soon a change is noticed.
	lifetime = 15 * time.Second
	// retryPause is how long a failed read is remembered.
	retryPause = 2 * time.Second
)

// Reader reads and remembers the settings. It is safe for concurrent use.
type Reader struct {
	APIReader client.Reader

	// reading lets callers share one read.
	reading sync.Mutex
	last    atomic.Pointer[outcome]
}

// outcome is that of the last read. After an error, its settings are those of an earlier one.
type outcome struct {
	settings model.CNI
	err      error
	expires  time.Time
}

// Known returns the settings as they were last read, however long ago that was. It never waits.
func (r *Reader) Known() model.CNI {
	if last := r.last.Load(); last != nil {
		return last.settings
	}
	return model.CNI{}
}

// Get returns recent settings. An object that the operator may not read is no error, and stands in nobody's way.
func (r *Reader) Get(ctx context.Context) (model.CNI, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	if last := r.last.Load(); last != nil && time.Now().Before(last.expires) {
		return last.settings, last.err
	}

	settings, err := r.read(ctx)
	expires := time.Now().Add(lifetime)
	if err != nil {
		settings = r.Known()
		expires = time.Now().Add(retryPause)
	}
	r.last.Store(&outcome{settings: settings, err: err, expires: expires})
	return settings, err
}

func (r *Reader) read(ctx context.Context) (model.CNI, error) {
	var settings model.CNI
	var failures []error
	wasRead := func(err error) bool {
		if !apierrors.IsForbidden(err) {
			failures = append(failures, err)
		}
		return err == nil
	}

	if vpcCNI, err := store.Get[appsv1.DaemonSet](ctx, model.VPCCNIKey, r.APIReader); wasRead(err) {
		settings.IsolatesPodsWithGroups = model.IsolatesPodsWithGroups(vpcCNI)
	}
	for _, key := range model.CalicoKeys {
		if calico, err := store.Get[appsv1.DaemonSet](ctx, key, r.APIReader); wasRead(err) {
			settings.Conflict = cmp.Or(settings.Conflict, model.CheckCalico(calico))
		}
	}
	if cilium, err := store.Get[corev1.ConfigMap](ctx, model.CiliumKey, r.APIReader); wasRead(err) {
		settings.Conflict = cmp.Or(settings.Conflict, model.CheckCilium(cilium))
	}
	return settings, errors.Join(failures...)
}
