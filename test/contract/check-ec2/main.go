// Command check-ec2 checks Mooring's assumptions about EC2 in an account. Without -accept-charges it only says what it
// would make, and makes no call.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/mooring-eip/mooring/test/contract"
)

func main() {
	// A signal ends the checks. Further ones are swallowed too, so that the clean-up can finish. So is the loss of a
	// pipe that the output goes to.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	status := contract.Main(ctx, os.Args[1:], os.Stdout)
	stop()
	os.Exit(status)
}
