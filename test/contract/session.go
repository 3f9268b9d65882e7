package contract

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"
)

// session is one check under way. As with testing.T's Fatal, its methods end the check when something is wrong, so that
// a check reads as a list of steps.
type session struct {
	*run

	ctx context.Context //nolint:containedctx // It is the check's lifetime.
	// api is the client that the steps call: the owner's, or the operator's.
	api   *ec2.Client
	notes *[]string
}

// ending is the value of the panic that ends a check early.
type ending struct {
	verdict verdict
	reason  string
}

func (*session) end(v verdict, format string, args ...any) {
	panic(ending{v, fmt.Sprintf(format, args...)})
}

// note adds something that was seen to the report.
func (s *session) note(format string, args ...any) {
	*s.notes = append(*s.notes, fmt.Sprintf(format, args...))
}

// require finds the assumption broken unless something is so.
func (s *session) require(so bool, format string, args ...any) {
	if !so {
		s.end(broken, format, args...)
	}
}

// asOperator returns the session with the operator's client.
func (s *session) asOperator() *session {
	limited := *s
	limited.api = s.operator
	return &limited
}

// code is EC2's error code, or success.
type code string

const (
	success code = "success"
	// noAnswer stands for an error that is not EC2's.
	noAnswer     code = "no answer"
	unauthorized code = "UnauthorizedOperation"
)

func codeOf(err error) code {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return code(refusal.ErrorCode())
	}
	if err != nil {
		return noAnswer
	}
	return success
}

func (c code) isNotFound() bool { return strings.HasSuffix(string(c), ".NotFound") }

// beside holds the answers that say nothing about the call's subject.
var beside = []code{
	noAnswer, "InternalError", "Unavailable", "ServiceUnavailable", "RequestLimitExceeded",
	"RequestExpired", "AuthFailure", "AddressLimitExceeded",
}

// request is a call that is ready to be sent, and may be sent again.
type request func() error

// operation is a method of the SDK's client.
type operation[In, Out any] func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)

func prepare[In, Out any](s *session, send operation[In, Out], input *In) request {
	return func() error {
		_, err := send(s.ctx, input)
		return err
	}
}

// send sends a request until its answer can be believed. A new resource may be unknown to writes for a while, and its
// tags to IAM, so a NotFound or a denial that was not expected must last.
func (s *session) send(r request, expected ...code) (err error) {
	began := time.Now()
	poll(s.ctx, s.patience, func() bool {
		err = r()
		got := codeOf(err)
		mayBeTooNew := got.isNotFound() || got == unauthorized
		passing := got == "RequestLimitExceeded" || mayBeTooNew && time.Since(began) < s.settle
		return slices.Contains(expected, got) || !passing
	})
	return err
}

// do takes a step that is no part of the assumption. If it fails, the assumption is not checked.
func (s *session) do(what string, r request) {
	if err := s.send(r); err != nil {
		s.judgeFailure(what, err, unchecked)
	}
}

// fetch is do for a call whose reply is needed.
func fetch[In, Out any](s *session, what string, send operation[In, Out], input *In) (output *Out) {
	s.do(what, func() (err error) {
		output, err = send(s.ctx, input)
		return err
	})
	return output
}

// expect finds the assumption broken unless a request gets one of some answers. If there are several, it notes which.
func (s *session) expect(what string, r request, expected ...code) {
	err := s.send(r, expected...)
	got := codeOf(err)
	switch {
	case got == success && !slices.Contains(expected, success):
		s.end(broken, "%s succeeded, and should give %v", what, expected)
	case !slices.Contains(expected, got):
		s.judgeFailure(what, err, broken)
	case len(expected) > 1:
		s.note("%s: %s", what, got)
	}
}

// judgeFailure ends the check after a call has failed. A denial is a finding only if it was the operator's.
func (s *session) judgeFailure(what string, err error, otherwise verdict) {
	switch got := codeOf(err); {
	case got == unauthorized && s.api == s.operator:
		s.end(broken, "%s, as the operator: %v", what, err)
	case got == unauthorized || slices.Contains(beside, got):
		s.end(unchecked, "%s: %v", what, err)
	default:
		s.end(otherwise, "%s: %v", what, err)
	}
}

// await waits for a step that is no part of the assumption to show.
func (s *session) await(what string, shows func() bool) { s.wait(unchecked, what, shows) }

// expectEventually finds the assumption broken unless something shows in time.
func (s *session) expectEventually(what string, shows func() bool) { s.wait(broken, what, shows) }

func (s *session) wait(otherwise verdict, what string, shows func() bool) {
	if poll(s.ctx, s.patience, shows) {
		return
	}
	if s.ctx.Err() != nil {
		s.end(unchecked, "interrupted")
	}
	s.end(otherwise, "waited %v in vain until %s", s.patience, what)
}

// pause gives a change that must not come the time to show.
func (s *session) pause() {
	select {
	case <-time.After(s.settle):
	case <-s.ctx.Done():
		s.end(unchecked, "interrupted")
	}
}

// poll reports whether something became so within a limit. Its pauses grow, to suit both the simulator and AWS.
func poll(ctx context.Context, limit time.Duration, isSo func() bool) bool {
	const firstPause, longestPause = 5 * time.Millisecond, 2 * time.Second
	deadline := time.Now().Add(limit)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		isLastTry := time.Now().After(deadline)
		if isSo() {
			return true
		}
		if isLastTry {
			return false
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}
