package sim

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"time"

	"golang.org/x/time/rate"
)

// handler carries out a call under the cloud's lock, and returns the value to
// encode as the reply.
type handler func(*Cloud, url.Values) (reply, error)

// reply is a struct with XML tags.
type reply any

var handlers = map[Action]handler{
	AllocateAddress:     (*Cloud).allocateAddress,
	AssociateAddress:    (*Cloud).associateAddress,
	DisassociateAddress: (*Cloud).disassociateAddress,
	ReleaseAddress:      (*Cloud).releaseAddress,
	DescribeAddresses:   (*Cloud).describeAddresses,
	DescribeInstances:   (*Cloud).describeInstances,
	DescribeRouteTables: (*Cloud).describeRouteTables,
	DescribeSubnets:     (*Cloud).describeSubnets,
	CreateTags:          (*Cloud).createTags,

	RunInstances:       (*Cloud).runInstances,
	StopInstances:      changeState(Stopping, Stopped, Running),
	TerminateInstances: changeState(ShuttingDown, Terminated, Pending, Running, Stopping, Stopped),

	DescribeAccountAttributes:       (*Cloud).describeAccountAttributes,
	DescribeInstanceTypes:           (*Cloud).describeInstanceTypes,
	DescribeNetworkInterfaces:       (*Cloud).describeNetworkInterfaces,
	CreateNetworkInterface:          (*Cloud).createNetworkInterface,
	DeleteNetworkInterface:          (*Cloud).deleteNetworkInterface,
	AttachNetworkInterface:          (*Cloud).attachNetworkInterface,
	DetachNetworkInterface:          (*Cloud).detachNetworkInterface,
	ModifyNetworkInterfaceAttribute: (*Cloud).modifyNetworkInterfaceAttribute,
	AssignPrivateIPAddresses:        (*Cloud).assignPrivateIPAddresses,
	UnassignPrivateIPAddresses:      (*Cloud).unassignPrivateIPAddresses,

	DescribeSecurityGroups:                     (*Cloud).describeSecurityGroups,
	CreateSecurityGroup:                        (*Cloud).createSecurityGroup,
	DeleteSecurityGroup:                        (*Cloud).deleteSecurityGroup,
	AuthorizeSecurityGroupIngress:              editRules(ingress, (*Cloud).authorize),
	RevokeSecurityGroupIngress:                 editRules(ingress, (*Cloud).revoke),
	RevokeSecurityGroupEgress:                  editRules(egress, (*Cloud).revoke),
	UpdateSecurityGroupRuleDescriptionsIngress: editRules(ingress, (*Cloud).redescribe),
}

func newBuckets() map[Action]*rate.Limiter {
	buckets := map[Action]*rate.Limiter{}
	for action := range handlers {
		switch action {
		case AssignPrivateIPAddresses, UnassignPrivateIPAddresses, ModifyNetworkInterfaceAttribute, CreateNetworkInterface:
			buckets[action] = rate.NewLimiter(5, 100)
		case CreateTags:
			buckets[action] = rate.NewLimiter(10, 100)
		default:
			if buckets[action] = rate.NewLimiter(20, 100); action.IsWrite() {
				buckets[action] = rate.NewLimiter(5, 50)
			}
		}
	}
	return buckets
}

type apiError struct {
	status        int
	code, message string
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

func clientError(code, format string, args ...any) *apiError {
	return &apiError{status: http.StatusBadRequest, code: code, message: fmt.Sprintf(format, args...)}
}

var (
	errUnauthorized = &apiError{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation."}
	errThrottled    = &apiError{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	errUnsigned     = &apiError{http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials"}
)

// credentialScope finds the access key of a request for this region. Signatures
// are not checked.
var credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d{8}/` + Region + `/ec2/`)

// EC2 returns the handler of the EC2 API.
func (c *Cloud) EC2() http.Handler { return http.HandlerFunc(c.serveEC2) }

func (c *Cloud) serveEC2(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		writeReply(w, "", nil, clientError("MalformedQueryString", "%v", err))
		return
	}
	call := Call{From: sourceOf(r), Action: Action(r.PostForm.Get("Action")), Params: r.PostForm}
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		call.Caller = Caller(scope[1])
	}

	if f := c.meet(call, holdRequest); f != nil {
		<-f.cleared
	}
	// Half of the latency comes before the effect and half after.
	latency := c.latency(call.Action)
	time.Sleep(latency / 2)
	result, err := c.execute(call, c.meet(call, refuse))
	time.Sleep(latency / 2)

	if f := c.meet(call, holdReply); f != nil {
		<-f.cleared
	}
	if c.meet(call, loseReply) != nil {
		panic(http.ErrAbortHandler) // net/http's way to drop the connection.
	}
	writeReply(w, call.Action, result, err)
}

func sourceOf(r *http.Request) netip.Addr {
	source, _ := netip.ParseAddrPort(r.RemoteAddr)
	return source.Addr().Unmap()
}

func (c *Cloud) latency(action Action) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if action.IsWrite() {
		return c.settings.WriteLatency
	}
	return c.settings.ReadLatency
}

func (c *Cloud) execute(call Call, fault *Fault) (result reply, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	call.Began = time.Now()
	switch handle := handlers[call.Action]; {
	case call.Caller == "":
		err = errUnsigned
	case handle == nil:
		err = clientError("InvalidAction", "The action %s is not valid for this web service.", call.Action)
	case !c.settings.Unthrottled && !c.buckets[call.Action].Allow():
		err = errThrottled
	case fault != nil:
		err = fault.refusal
	case !c.authorized(call):
		err = errUnauthorized
	case call.Params.Get("DryRun") == "true":
		err = &apiError{http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set."}
	default:
		result, err = handle(c, call.Params)
	}

	if errors.Is(err, errUnauthorized) {
		err = denialOf(call)
	}
	call.NamesGone = err != nil && len(c.now().accessesToGone(call)) > 0
	call.At = time.Now()
	if refusal, ok := errors.AsType[*apiError](err); ok {
		call.Code = refusal.code
	}
	c.calls = append(c.calls, call)
	return result, err
}

func writeReply(w http.ResponseWriter, action Action, result reply, err error) {
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	root := xml.Name{Space: "http://ec2.amazonaws.com/doc/2016-11-15/", Local: string(action) + "Response"}

	if refusal, ok := errors.AsType[*apiError](err); ok {
		w.WriteHeader(refusal.status)
		root = xml.Name{Local: "Response"}
		result = struct {
			Code      string `xml:"Errors>Error>Code"`
			Message   string `xml:"Errors>Error>Message"`
			RequestID string `xml:"RequestID"`
		}{refusal.code, refusal.message, fmt.Sprintf("%x", time.Now().UnixNano())}
	}
	// This fails only if the caller has gone.
	_ = xml.NewEncoder(w).EncodeElement(result, xml.StartElement{Name: root})
}

// list returns the values of a parameter such as AllocationId.N.
func list(params url.Values, name string) (values []string) {
	for i := 1; params.Has(fmt.Sprintf("%s.%d", name, i)); i++ {
		values = append(values, params.Get(fmt.Sprintf("%s.%d", name, i)))
	}
	return values
}

// text is empty for the zero Addr, so that its element is left out.
func text(ip netip.Addr) string {
	if !ip.IsValid() {
		return ""
	}
	return ip.String()
}
