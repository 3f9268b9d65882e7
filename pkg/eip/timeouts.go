package eip

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// IdleTimeouts is how long an interface's security groups track a connection that is idle. A zero stands for EC2's
// default, which for TCP is 350 s on some instance types and five days on others.
type IdleTimeouts struct {
	TCPEstablished time.Duration
	// UDPStream is for a flow that has had more than one request and reply, and UDP for any other.
	UDPStream, UDP time.Duration
}

func newIdleTimeouts(described *types.ConnectionTrackingSpecificationResponse) IdleTimeouts {
	if described == nil {
		return IdleTimeouts{}
	}
	duration := func(seconds *int32) time.Duration { return time.Duration(aws.ToInt32(seconds)) * time.Second }
	return IdleTimeouts{
		TCPEstablished: duration(described.TcpEstablishedTimeout),
		UDPStream:      duration(described.UdpStreamTimeout),
		UDP:            duration(described.UdpTimeout),
	}
}

// specification returns nil if every timeout is the default.
func (t IdleTimeouts) specification() *types.ConnectionTrackingSpecificationRequest {
	if t == (IdleTimeouts{}) {
		return nil
	}
	seconds := func(timeout time.Duration) *int32 {
		if timeout == 0 {
			return nil
		}
		return new(int32(timeout.Seconds()))
	}
	return &types.ConnectionTrackingSpecificationRequest{
		TcpEstablishedTimeout: seconds(t.TCPEstablished),
		UdpStreamTimeout:      seconds(t.UDPStream),
		UdpTimeout:            seconds(t.UDP),
	}
}
