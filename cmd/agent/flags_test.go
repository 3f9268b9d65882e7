package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestFlags(t *testing.T) {
	for argument, want := range map[string]string{
		"--internal-cidrs=198.51.100.7/24, 11.0.0.0/8": "[198.51.100.0/24 11.0.0.0/8]",
		"--internal-cidrs=":                            "[]",
		"--internal-cidrs=198.51.100.7":                `"198.51.100.7", which is not an IPv4 range`,
		"--internal-cidrs=2001:db8::/32":               "is not an IPv4 range",
		"--internal-cidrs=0.0.0.0/0":                   "would keep every pod from sending",
		"--kube-proxy-address=":                        "[]",
		"--kube-proxy-address=localhost":               "is not an IP and a port",
	} {
		var o options
		flags := pflag.NewFlagSet("agent", pflag.ContinueOnError)
		o.addFlags(flags)
		if err := flags.Parse([]string{"--node-name=n1", argument}); err != nil {
			t.Fatal(err)
		}

		err := o.validate()

		got := fmt.Sprint(o.internalRanges)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", argument, got, want)
		}
	}
}
