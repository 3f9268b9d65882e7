package contract

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// The exit statuses.
const (
	statusOK = iota
	// statusFailed means that an assumption is broken or could not be checked, or that the run was interrupted.
	statusFailed
	statusUsage
	// statusLeftovers means that something may be left in the account.
	statusLeftovers
)

// callTimeout bounds one call to EC2.
const callTimeout = 30 * time.Second

// Main is the command check-ec2, and returns its exit status. When ctx ends, it stops checking and cleans up.
func Main(ctx context.Context, args []string, out io.Writer) int {
	o, err := parseOptions(args, out)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return statusOK
	case err != nil:
		return statusUsage
	case o.sweep != "":
		return sweepEarlierRun(ctx, o, out)
	}

	printPlan(out, o)
	if !o.acceptCharges {
		fmt.Fprintln(out, "No call was made. To go ahead, add -accept-charges.")
		return statusOK
	}
	r, err := newRun(ctx, o)
	if err != nil {
		fmt.Fprintln(out, "Nothing was made:", err)
		return statusFailed
	}
	fmt.Fprintf(out, "This is run %[1]s, in %[2]s. If it is killed, remove what it left with -sweep=%[1]s.\n\n",
		r.id, r.owner.Options().Region)
	return r.checkAll(ctx, out)
}

// newClient returns a client for the SDK's environment, or for a profile. It makes no retries, since a repeated call
// may get another answer than the first.
func newClient(ctx context.Context, profile string) (*ec2.Client, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(profile),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(callTimeout)))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS configuration: %w", err)
	}
	return ec2.NewFromConfig(cfg, func(o *ec2.Options) {
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
	}), nil
}

func sweepEarlierRun(ctx context.Context, o options, out io.Writer) int {
	owner, err := newClient(ctx, "")
	if err == nil {
		janitor := newJanitor(owner, o.sweep, o.patience)
		err = janitor.sweep(ctx)
		for _, id := range slices.Sorted(maps.Keys(janitor.removed)) {
			fmt.Fprintln(out, "Removed", id)
		}
	}
	if err != nil {
		fmt.Fprintln(out, "Something may be left:", err)
		return statusLeftovers
	}
	fmt.Fprintf(out, "Nothing is left in %s.\n", owner.Options().Region)
	return statusOK
}

// run is one pass over the assumptions.
type run struct {
	options

	id, vpc string
	// owner is the caller's own client. The operator's is nil unless a profile was given for it.
	owner, operator *ec2.Client
	janitor         *janitor
}

// newRun makes the clients and finds the subnet. It only reads.
func newRun(ctx context.Context, o options) (r *run, err error) {
	r = &run{options: o, id: time.Now().UTC().Format("20060102-150405-") + randomWord()}
	if r.owner, err = newClient(ctx, ""); err != nil {
		return nil, err
	}
	if o.operatorProfile != "" {
		if r.operator, err = newClient(ctx, o.operatorProfile); err != nil {
			return nil, err
		}
	}
	described, err := r.owner.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: []string{o.subnet}})
	if err != nil {
		return nil, err
	}
	if len(described.Subnets) != 1 {
		return nil, fmt.Errorf("EC2 does not list %s", o.subnet)
	}
	r.vpc = aws.ToString(described.Subnets[0].VpcId)

	// Whoever may not list by the tag could make things and not clean up.
	r.janitor = newJanitor(r.owner, r.id, o.patience)
	if _, err := r.janitor.list(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

func randomWord() string { return strings.ToLower(rand.Text()[:6]) }

func (r *run) checkAll(ctx context.Context, out io.Writer) int {
	counts := map[verdict]int{}
	for _, a := range r.selected() {
		outcome := r.check(ctx, a)
		sweepErr := r.janitor.sweep(context.WithoutCancel(ctx))

		counts[outcome.verdict]++
		outcome.print(out, a)
		if sweepErr != nil {
			fmt.Fprintf(out, "\nSomething may be left, and billed: %v\nRemove it with -sweep=%s.\n", sweepErr, r.id)
			return statusLeftovers
		}
		if ctx.Err() != nil {
			fmt.Fprintln(out, "\nInterrupted. Everything that was made has been removed.")
			return statusFailed
		}
	}

	fmt.Fprintf(out, "\n%d held, %d broken, %d not checked, %d skipped. Everything that was made has been removed.\n",
		counts[held], counts[broken], counts[unchecked], counts[skipped])
	if cmp.Or(counts[broken], counts[unchecked]) > 0 {
		return statusFailed
	}
	return statusOK
}

// check runs one check. Whatever goes wrong in it, it returns, so that the clean-up follows.
func (r *run) check(ctx context.Context, a assumption) (result outcome) {
	if a.needsOperator && r.operator == nil {
		return outcome{skipped, []string{"it needs -operator-profile"}}
	}
	s := &session{run: r, ctx: ctx, api: r.owner, notes: new([]string)}
	defer func() {
		result = outcome{held, *s.notes}
		switch cause := recover().(type) {
		case nil:
		case ending:
			result = outcome{cause.verdict, append(result.notes, cause.reason)}
		default:
			result = outcome{unchecked, append(result.notes, fmt.Sprint("the check could not read an answer: ", cause))}
		}
	}()
	a.check(s)
	return result
}
