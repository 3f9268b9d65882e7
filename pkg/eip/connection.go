package eip

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"
)

// connectionWatch tells whether a call got as far as having a connection. The error cannot tell that: a proxy that
// refuses a tunnel, a failed TLS handshake and a deadline each look much like a reply that was lost.
type connectionWatch struct {
	sought, obtained atomic.Bool
}

// attach returns a context whose requests are watched.
func (w *connectionWatch) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { w.sought.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { w.obtained.Store(true) },
	})
}

// neverConnected reports whether it is certain that nothing was sent. That is never so with an HTTP client that
// reports no progress.
func (w *connectionWatch) neverConnected() bool {
	return w.sought.Load() && !w.obtained.Load()
}
