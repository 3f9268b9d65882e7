package eip

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"golang.org/x/time/rate"
)

// CallTimeout bounds one call, with its wait for credentials and for the rate
// limit. It is short because an association can change the caller's public IP, and
// its own reply then never arrives.
const CallTimeout = 5 * time.Second

// dialTimeout leaves room for one resent SYN. A node with no way to EC2 should
// say so soon enough for the operator to step in.
const dialTimeout = 1500 * time.Millisecond

// Client calls EC2. It is safe for concurrent use.
type Client struct {
	api         *ec2.Client
	credentials aws.CredentialsProvider
	observe     func(Action, *Error)

	mu       sync.Mutex
	limiters map[Action]*rate.Limiter
}

// Option configures a Client.
type Option func(*Client)

// WithObserver makes the Client call observe after each EC2 call. The error is nil for a success.
func WithObserver(observe func(Action, *Error)) Option {
	return func(c *Client) { c.observe = observe }
}

// NewClient returns a Client for the region and credentials in cfg.
func NewClient(cfg aws.Config, options ...Option) *Client {
	c := &Client{
		api: ec2.NewFromConfig(cfg, func(o *ec2.Options) {
			o.Retryer = aws.NopRetryer{}
			o.RetryMaxAttempts = 0 // AWS_MAX_ATTEMPTS must not bring retries back.
			o.HTTPClient = buffering{withoutPooling(cfg.HTTPClient)}
		}),
		credentials: cfg.Credentials,
		limiters:    map[Action]*rate.Limiter{},
		observe:     func(Action, *Error) {},
	}
	for _, option := range options {
		option(c)
	}
	return c
}

// withoutPooling returns a client that makes a new connection for each request. It builds on the
// configured client, so as to keep its CA bundle.
func withoutPooling(configured aws.HTTPClient) aws.HTTPClient {
	if configured == nil {
		configured = awshttp.NewBuildableClient()
	}
	buildable, ok := configured.(*awshttp.BuildableClient)
	if !ok {
		return configured
	}
	return buildable.
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = dialTimeout }).
		WithTransportOptions(func(t *http.Transport) { t.DisableKeepAlives = true })
}

// buffering sends a copy of each request's body. The SDK closes its own as soon as
// the reply begins. If net/http has yet to find the body's end by then, it takes that
// for a failed write, and drops the connection with the rest of the reply.
type buffering struct{ aws.HTTPClient }

func (b buffering) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return b.HTTPClient.Do(request)
}

// operation is a method of the SDK's EC2 client.
type operation[In, Out any] func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)

// call makes one attempt at an action. Its error is always an *Error.
func call[In, Out any](
	ctx context.Context, c *Client, action Action, send operation[In, Out], input *In,
) (*Out, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()

	source, failure := c.prepare(ctx, action)
	if failure != nil {
		c.observe(action, failure)
		return nil, failure
	}
	var connection connectionWatch
	output, err := send(connection.attach(ctx), input)
	if err != nil {
		failure := classify(action, err, connection.neverConnected())
		failure.Credentials = source
		c.observe(action, failure)
		return nil, failure
	}
	c.observe(action, nil)
	return output, nil
}

// prepare does what can fail before anything is sent. The SDK would fetch the
// credentials itself, but its error would not tell a hanging credential source
// from a lost reply.
func (c *Client) prepare(ctx context.Context, action Action) (CredentialSource, *Error) {
	if c.credentials == nil {
		return "", &Error{Action: action, Class: NoCredentials, cause: errNoProvider}
	}
	credentials, err := c.credentials.Retrieve(ctx)
	if err != nil {
		return "", &Error{Action: action, Class: NoCredentials, cause: err}
	}
	if err := c.limiterFor(action).Wait(ctx); err != nil {
		return "", &Error{Action: action, Class: Throttled, cause: err}
	}
	return sourceOf(credentials), nil
}

// limiterFor returns the action's rate limiter. It stays within EC2's token bucket for the action, which
// the whole account shares. For a write, that bucket holds at least 50 tokens and gains 5 a second. For
// a read, it holds at least 100 and gains 20 a second.
func (c *Client) limiterFor(action Action) *rate.Limiter {
	const (
		burst           = 50
		writesPerSecond = 5
		readsPerSecond  = 10
	)
	c.mu.Lock()
	defer c.mu.Unlock()

	if c.limiters[action] == nil {
		perSecond := rate.Limit(writesPerSecond)
		if strings.HasPrefix(string(action), "Describe") {
			perSecond = readsPerSecond
		}
		c.limiters[action] = rate.NewLimiter(perSecond, burst)
	}
	return c.limiters[action]
}
