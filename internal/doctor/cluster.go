package doctor

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/plan/claim"
)

// Certificates finds the kubelets whose pending request for a serving certificate names
// an IP that their node has lost.
func Certificates(requests []certificatesv1.CertificateSigningRequest, nodes []corev1.Node) []Finding {
	var findings []Finding
	for _, request := range requests {
		forServing := request.Spec.SignerName == certificatesv1.KubeletServingSignerName
		pending := len(request.Status.Conditions) == 0
		if !forServing || !pending {
			continue
		}
		node := nodeOfUser(nodes, request.Spec.Username)
		if node == nil {
			continue
		}
		for _, ip := range requestedIPs(request.Spec.Request) {
			if nodeHasIP(node, ip.String()) {
				continue
			}
			findings = append(findings, Find(Failure, nodeSubject(node),
				"its kubelet waits for a certificate for the old IP %s, so logs and exec fail; "+
					"run kubectl delete csr %s, and it asks again", ip, request.Name))
		}
	}
	if len(findings) == 0 {
		return []Finding{Find(OK, "certificates", "no kubelet waits for a certificate for an old IP")}
	}
	return findings
}

// nodeOfUser returns the node whose kubelet has the user name, or nil.
func nodeOfUser(nodes []corev1.Node, username string) *corev1.Node {
	for i := range nodes {
		if username == "system:node:"+nodes[i].Name {
			return &nodes[i]
		}
	}
	return nil
}

// requestedIPs returns the IPs in a PEM certificate request. It returns none if the request is malformed.
func requestedIPs(encoded []byte) []net.IP {
	block, _ := pem.Decode(encoded)
	if block == nil {
		return nil
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil
	}
	return request.IPAddresses
}

// nodeHasIP reports whether the node still has an IP. For the public IP, Mooring's label
// overrules the Node's status, which may be five minutes behind.
func nodeHasIP(node *corev1.Node, ip string) bool {
	labelledIP := node.Labels[v1alpha1.PublicIPLabel]
	if labelledIP == ip {
		return true
	}
	for _, address := range node.Status.Addresses {
		if address.Address == ip {
			overruled := labelledIP != "" && address.Type == corev1.NodeExternalIP
			return !overruled
		}
	}
	return false
}

// Tainted judges a node that has the startup taint, whose key is given. It reports false
// for any other node. The argument named is true if an ExternalIP of the user's own names the node.
func Tainted(node *corev1.Node, key string, named bool) (Finding, bool) {
	tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	pool, mistake := claim.RequestedPool(node)
	wantsAddress := pool != "" || mistake != nil || named
	if wantsAddress {
		return Find(Warning, nodeSubject(node),
			"it keeps the taint %s until its address is Ready, and pods such as cluster DNS wait; "+
				"kubectl eip status says why", key), tainted
	}
	return Find(Warning, nodeSubject(node),
		"it has the taint %s and asks for no address, so nothing will lift it; "+
			"label it %s=true, or remove the taint", key, v1alpha1.RequestLabel), tainted
}
