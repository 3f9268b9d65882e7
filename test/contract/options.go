package contract

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"time"
)

// everyRun is the value of -sweep that stands for the leftovers of all runs.
const everyRun = "all"

// options is what the command line says.
type options struct {
	acceptCharges   bool
	subnet          string
	image           string
	operatorProfile string
	only            *regexp.Regexp
	sweep           string
	patience        time.Duration
	settle          time.Duration
}

var runIDPattern = regexp.MustCompile(`^\d{8}-\d{6}-[a-z0-9]{6}$`)

func parseOptions(args []string, out io.Writer) (options, error) {
	o := options{only: regexp.MustCompile("")}
	flags := flag.NewFlagSet("check-ec2", flag.ContinueOnError)
	flags.SetOutput(out)
	flags.BoolVar(&o.acceptCharges, "accept-charges", false, "run the checks, and pay for what they make")
	flags.StringVar(&o.subnet, "subnet", "", "the `ID` of a subnet that routes to an internet gateway")
	flags.StringVar(&o.image, "image", "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64",
		"the `AMI` of the instances, for x86-64")
	flags.StringVar(&o.operatorProfile, "operator-profile", "",
		"the AWS `profile` of a role that has the operator's policy for the cluster "+Cluster)
	flags.Func("only", "check only the assumptions whose names match this `pattern`", func(pattern string) (err error) {
		o.only, err = regexp.Compile(pattern)
		return err
	})
	flags.StringVar(&o.sweep, "sweep", "", "check nothing, and remove what the run with this `ID` left, or "+everyRun+" runs")
	flags.DurationVar(&o.patience, "patience", 5*time.Minute, "how long to wait for EC2 to finish or to show a change")
	flags.DurationVar(&o.settle, "settle", 15*time.Second, "how long to watch for a change that must not come")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	err := o.validate(flags.Args())
	if err != nil {
		fmt.Fprintln(out, err)
	}
	return o, err
}

func (o options) validate(operands []string) error {
	switch {
	case len(operands) > 0:
		return fmt.Errorf("%q is no flag", operands[0])
	case o.sweep != "" && o.sweep != everyRun && !runIDPattern.MatchString(o.sweep):
		return fmt.Errorf("-sweep takes the ID that a run printed, or %s", everyRun)
	case o.sweep == "" && o.acceptCharges && o.subnet == "":
		return errors.New("the checks need -subnet")
	case len(o.selected()) == 0:
		return errors.New("-only matches no assumption")
	case o.patience <= 0 || o.settle <= 0:
		return errors.New("-patience and -settle must be positive")
	default:
		return nil
	}
}

// selected returns the assumptions that -only leaves.
func (o options) selected() (selected []assumption) {
	for _, a := range assumptions() {
		if o.only.MatchString(a.name) {
			selected = append(selected, a)
		}
	}
	return selected
}
