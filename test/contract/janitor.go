package contract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// kind is a kind of resource. The kinds are in the order in which they can be removed.
type kind int

const (
	addressKind kind = iota
	instanceKind
	interfaceKind
	groupKind
)

func (k kind) String() string {
	return [...]string{"an address", "an instance", "an interface", "a group"}[k]
}

// leftover is a resource that is to be removed.
type leftover struct {
	kind kind
	id   string
	// association is that of an address, if it has one.
	association *string
	// wasListed is true once a listing has had the resource. Until then, NotFound may mean that it is too new.
	wasListed bool
}

// janitor removes what a run has made. It knows a resource in only two ways: by the reply to the run's own call, and by
// the run's tag. It needs the first because listings lag, and the second because replies get lost.
type janitor struct {
	api *ec2.Client
	// run is the run's ID, or everyRun.
	run      string
	patience time.Duration

	// pending holds the resources that are not known to be gone, by ID.
	pending map[string]leftover
	// removed holds the IDs of those whose removal EC2 has accepted.
	removed map[string]bool
	// watchUntil is when a resource whose ID was lost has had the time to be listed.
	watchUntil time.Time
}

func newJanitor(api *ec2.Client, run string, patience time.Duration) *janitor {
	return &janitor{api: api, run: run, patience: patience, pending: map[string]leftover{}, removed: map[string]bool{}}
}

// expect notes a resource that the run has just made.
func (j *janitor) expect(k kind, id string) { j.pending[id] = leftover{kind: k, id: id} }

// expectUnknown notes that a call with no usable reply may have made something.
func (j *janitor) expectUnknown(lag time.Duration) { j.watchUntil = time.Now().Add(lag) }

func (j *janitor) markListed(id string) {
	if known, ok := j.pending[id]; ok {
		known.wasListed = true
		j.pending[id] = known
	}
}

// sweep removes everything. One resource holds up another, as an instance does its group, so it tries again and again.
func (j *janitor) sweep(ctx context.Context) (err error) {
	swept := poll(ctx, j.patience+max(time.Until(j.watchUntil), 0), func() bool {
		watchedLongEnough := time.Now().After(j.watchUntil)
		err = j.pass(ctx)
		return err == nil && watchedLongEnough
	})
	if !swept {
		return cmp.Or(err, ctx.Err())
	}
	return nil
}

// pass tries once to remove each resource. It returns nil only if there was none left to list.
func (j *janitor) pass(ctx context.Context) error {
	listed, listErr := j.list(ctx)
	maps.Copy(j.pending, listed)

	errs := []error{listErr}
	inOrder := slices.SortedFunc(maps.Values(j.pending), func(a, b leftover) int { return cmp.Compare(a.kind, b.kind) })
	for _, l := range inOrder {
		err := j.remove(ctx, l)
		_, isListed := listed[l.id]
		// A policy that goes by tags denies the removal of what is gone.
		refusedAsGone := codeOf(err).isNotFound() || codeOf(err) == unauthorized || codeOf(err) == "AuthFailure"
		wentEarlier := refusedAsGone && l.wasListed && !isListed && listErr == nil
		if err == nil {
			j.removed[l.id] = true
		}
		switch {
		case err != nil && !wentEarlier:
			errs = append(errs, fmt.Errorf("%s: %w", l.id, err))
			continue
		case isListed:
			errs = append(errs, fmt.Errorf("%s is still listed", l.id))
		}
		delete(j.pending, l.id)
	}
	return errors.Join(errs...)
}

// remove makes the calls that remove one resource. An attached interface comes free when its instance has ended.
func (j *janitor) remove(ctx context.Context, l leftover) (err error) {
	switch l.kind {
	case addressKind:
		if l.association != nil {
			// If this matters and fails, the release fails too.
			_, _ = j.api.DisassociateAddress(ctx, &ec2.DisassociateAddressInput{AssociationId: l.association})
		}
		_, err = j.api.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: &l.id})
	case instanceKind:
		_, err = j.api.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{l.id}})
	case interfaceKind:
		_, err = j.api.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &l.id})
	case groupKind:
		_, err = j.api.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &l.id})
	}
	return err
}

// list returns the resources that have the run's tag, by ID. Beside an error, it returns those that it could list.
func (j *janitor) list(ctx context.Context) (map[string]leftover, error) {
	by := filters("tag:"+RunTag, j.run)
	if j.run == everyRun {
		by = filters("tag-key", RunTag)
	}
	listed := map[string]leftover{}
	// It reads the tag itself as well, because an endpoint that ignored the filter would list the whole account.
	add := func(k kind, id *string, tags []types.Tag, association *string) {
		if slices.ContainsFunc(tags, j.isRunTag) {
			listed[*id] = leftover{kind: k, id: *id, association: association, wasListed: true}
		}
	}

	addresses, addressErr := j.api.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: by})
	for _, address := range orEmpty(addresses).Addresses {
		add(addressKind, address.AllocationId, address.Tags, address.AssociationId)
	}
	instances, instanceErr := j.api.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: by})
	for _, reservation := range orEmpty(instances).Reservations {
		for _, instance := range reservation.Instances {
			if orEmpty(instance.State).Name != types.InstanceStateNameTerminated {
				add(instanceKind, instance.InstanceId, instance.Tags, nil)
			}
		}
	}
	interfaces, interfaceErr := j.api.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{Filters: by})
	for _, described := range orEmpty(interfaces).NetworkInterfaces {
		add(interfaceKind, described.NetworkInterfaceId, described.TagSet, nil)
	}
	groups, groupErr := j.api.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: by})
	for _, group := range orEmpty(groups).SecurityGroups {
		add(groupKind, group.GroupId, group.Tags, nil)
	}
	return listed, errors.Join(addressErr, instanceErr, interfaceErr, groupErr)
}

func (j *janitor) isRunTag(tag types.Tag) bool {
	return aws.ToString(tag.Key) == RunTag && (j.run == everyRun || aws.ToString(tag.Value) == j.run)
}

func orEmpty[T any](pointer *T) *T { return cmp.Or(pointer, new(T)) }
