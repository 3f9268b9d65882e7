package store

import (
	"context"
	"errors"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1beta1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/model"
	"github.com/mooring-eip/mooring/internal/plan/claim"
	"github.com/mooring-eip/mooring/internal/plan/expose"
)

// The fields that the API server can select ExternalIPs by, as their CRD declares. Use them in
// client.MatchingFields. The cache has an index of the same name for each.
const (
	FieldSpecNode          = "spec.nodeName"
	FieldClaimName         = "spec.claimRef.name"
	FieldAddressID         = "status.addressID"
	FieldPlacementNode     = "status.placement.nodeName"
	FieldPlacementInstance = "status.placement.instanceID"
)

// ExternalIPFields says how to read each of those fields.
var ExternalIPFields = map[string]func(*v1alpha1.ExternalIP) string{
	FieldSpecNode:          func(object *v1alpha1.ExternalIP) string { return object.Spec.NodeName },
	FieldClaimName:         func(object *v1alpha1.ExternalIP) string { return claim.KeyOf(object).Name },
	FieldAddressID:         func(object *v1alpha1.ExternalIP) string { return object.Status.AddressID },
	FieldPlacementNode:     func(object *v1alpha1.ExternalIP) string { return placementOf(object).NodeName },
	FieldPlacementInstance: func(object *v1alpha1.ExternalIP) string { return placementOf(object).InstanceID },
}

func placementOf(object *v1alpha1.ExternalIP) v1alpha1.Placement {
	return ptr.Deref(object.Status.Placement, v1alpha1.Placement{})
}

// The cache's other indexes. Use them with a Client, in client.MatchingFields.
const (
	// IndexNode finds ExternalIPs by each of the names that NodesOf returns.
	IndexNode = "node"
	// IndexClaim finds ExternalIPs by the string of their claim.Key.
	IndexClaim = "claim"
	// IndexRouted finds the routed ExternalIPs by "true".
	IndexRouted = "routed"
	// IndexInstance finds Nodes by their instance's ID.
	IndexInstance = "instance"
	// IndexPublicIP finds Nodes by their address label.
	IndexPublicIP = "publicIP"
	// IndexOwner finds derived Services and their EndpointSlices by the string of their owner's key.
	IndexOwner = "owner"
	// IndexShownIP finds Services by the IPs in their load balancer status.
	IndexShownIP = "shownIP"
	// IndexSubject finds EndpointSlices by the key of the Service or ServiceImport that they list the
	// endpoints of.
	IndexSubject = "subject"
)

// AddIndexes adds the indexes to a cache that has yet to start.
func AddIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	for field, valueOf := range ExternalIPFields {
		values := func(object *v1alpha1.ExternalIP) []string { return []string{valueOf(object)} }
		if err := addIndex(ctx, indexer, &v1alpha1.ExternalIP{}, field, values); err != nil {
			return err
		}
	}
	return errors.Join(
		addIndex(ctx, indexer, &corev1.Service{}, IndexOwner, ownerValues),
		addIndex(ctx, indexer, &discoveryv1.EndpointSlice{}, IndexOwner, ownerValues),
		addIndex(ctx, indexer, &corev1.Service{}, IndexShownIP, shownIPValues),
		addIndex(ctx, indexer, &discoveryv1.EndpointSlice{}, IndexSubject, subjectValues),
		addIndex(ctx, indexer, &v1alpha1.ExternalIP{}, IndexNode, NodesOf),
		addIndex(ctx, indexer, &v1alpha1.ExternalIP{}, IndexClaim, claimValues),
		addIndex(ctx, indexer, &v1alpha1.ExternalIP{}, IndexRouted, routedValues),
		addIndex(ctx, indexer, &corev1.Node{}, IndexInstance, instanceValues),
		addIndex(ctx, indexer, &corev1.Node{}, IndexPublicIP, publicIPValues),
	)
}

func addIndex[T client.Object](
	ctx context.Context, indexer client.FieldIndexer, kind T, name string, values func(T) []string,
) error {
	return indexer.IndexField(ctx, kind, name, func(object client.Object) []string {
		if typed, ok := object.(T); ok {
			return values(typed)
		}
		return nil
	})
}

func routedValues(object *v1alpha1.ExternalIP) []string {
	return []string{strconv.FormatBool(object.Spec.Routed)}
}

// NodesOf returns the names of the nodes that an ExternalIP asks for, is on and is placed on.
func NodesOf(object *v1alpha1.ExternalIP) []string {
	names := []string{object.Spec.NodeName, object.Status.NodeName}
	if placement := object.Status.Placement; placement != nil {
		names = append(names, placement.NodeName)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func claimValues(object *v1alpha1.ExternalIP) []string {
	return []string{claim.KeyOf(object).String()}
}

func instanceValues(node *corev1.Node) []string {
	return []string{string(model.InstanceOf(node))}
}

func publicIPValues(node *corev1.Node) []string {
	return []string{node.Labels[v1alpha1.PublicIPLabel]}
}

func ownerValues[T client.Object](object T) []string {
	owner := expose.OwnerOf(object)
	if owner.Kind == "" {
		return nil
	}
	return []string{owner.String()}
}

func shownIPValues(service *corev1.Service) []string {
	var ips []string
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		ips = append(ips, ingress.IP)
	}
	return ips
}

func subjectValues(slice *discoveryv1.EndpointSlice) []string {
	var values []string
	for _, key := range subjectsOf(slice) {
		values = append(values, key.String())
	}
	return values
}

// subjectsOf returns the Service and the ServiceImport that an EndpointSlice lists the endpoints of.
// The operator's own slices are copies, so they are never an import's source.
func subjectsOf(slice client.Object) []claim.Key {
	serviceName := slice.GetLabels()[discoveryv1.LabelServiceName]
	importName := slice.GetLabels()[mcsv1beta1.LabelServiceName]

	var keys []claim.Key
	if serviceName != "" {
		keys = append(keys, claim.ServiceKey(slice.GetNamespace(), serviceName))
	}
	if importName != "" && expose.OwnerOf(slice).Kind == "" {
		keys = append(keys, claim.ImportKey(slice.GetNamespace(), importName))
	}
	return keys
}
