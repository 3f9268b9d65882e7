package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/spf13/cobra"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mooring-eip/mooring/api/v1alpha1"
	"github.com/mooring-eip/mooring/internal/doctor"
	"github.com/mooring-eip/mooring/internal/model"
)

func (s *session) doctorCommand() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:               "doctor [NODE]",
		Short:             "Check the installation, and say how to fix what is wrong",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: s.completing(namesOf(s.nodes)),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			nodeName := cmp.Or(args...)
			findings, err := s.examine(ctx, nodeName)
			if err != nil {
				return err
			}
			return s.printFindings(output, findings)
		}),
	}
	output.addTo(cmd)
	return cmd
}

// printFindings returns an error if any check failed, so that the exit status says so.
func (s *session) printFindings(output format, findings []doctor.Finding) error {
	results := table{columns: []string{"RESULT", "SUBJECT", "MESSAGE"}}
	anyFailed := false
	for _, finding := range findings {
		results.addRow(string(finding.Level), finding.Subject, finding.Message)
		if finding.Level == doctor.Failure {
			anyFailed = true
		}
	}

	err := write(s.Out, output, findings, func() { results.print(s.Out, output) })
	if anyFailed {
		return errors.Join(err, errors.New("some checks failed"))
	}
	return err
}

// examine runs every check. If nodeName is set, the checks of nodes cover only that one.
func (s *session) examine(ctx context.Context, nodeName string) ([]doctor.Finding, error) {
	nodes, err := s.nodes(ctx)
	if err != nil {
		return nil, err
	}
	if nodeName != "" {
		nodes = slices.DeleteFunc(nodes, func(node corev1.Node) bool { return node.Name != nodeName })
		if len(nodes) == 0 {
			return nil, fmt.Errorf("there is no node %q", nodeName)
		}
	}
	status, err := s.status(ctx, listPrice)
	if err != nil {
		return nil, err
	}

	cniFindings, podIPs := s.examineVPCCNI(ctx)
	findings := s.examineThroughOperator(ctx, doctor.Request{Node: nodeName, PodIPs: podIPs})
	findings = append(findings, cniFindings...)
	findings = append(findings, s.examineOtherCNIs(ctx)...)
	findings = append(findings, s.examineKubeProxy(ctx))
	findings = append(findings, s.examineCertificates(ctx, nodes)...)
	for _, w := range status.Waiting {
		if nodeName != "" && w.Subject != nodeSubject(nodeName) {
			continue
		}
		// The operator may have reported the same problem of a node.
		finding := w.finding()
		if !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

// finding describes a wait as a failure, or as a warning if the wait is routine or may
// be intended. A node may wait for an address on purpose, as a standby.
func (w waiter) finding() doctor.Finding {
	reason := v1alpha1.Reason(w.Reason)
	mayBeIntended := reason == v1alpha1.ReasonPoolExhausted || reason == v1alpha1.ReasonWaitingForDrain
	level := doctor.Failure
	if mayBeIntended || model.BlockerOf(reason).Routine() {
		level = doctor.Warning
	}
	return doctor.Find(level, w.Subject, "%s: %s", w.Reason, w.Message)
}

// examineThroughOperator has the operator run the checks that need its AWS role or its network.
func (s *session) examineThroughOperator(ctx context.Context, request doctor.Request) []doctor.Finding {
	if server, err := url.Parse(s.config.Host); err == nil {
		request.APIHost = server.Hostname()
	}
	report, err := s.ask(ctx, request)
	if err != nil {
		return []doctor.Finding{doctor.Find(doctor.Failure, "operator", "%v", err)}
	}
	return report.Findings
}

func (s *session) examineCertificates(ctx context.Context, nodes []corev1.Node) []doctor.Finding {
	var requests certificatesv1.CertificateSigningRequestList
	if err := s.api.List(ctx, &requests); err != nil {
		return []doctor.Finding{doctor.Find(doctor.Skipped, "certificates", "%v", err)}
	}
	return doctor.Certificates(requests.Items, nodes)
}
