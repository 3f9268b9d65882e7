package contract

import (
	"fmt"
	"io"
	"slices"
)

// assumption is something that Mooring takes EC2 to do.
type assumption struct {
	name  string
	basis basis
	// statement is what is assumed. Where EC2 may do one of several things, it names all that Mooring copes with.
	statement string
	// needsOperator is true if the check calls EC2 with the operator's policy.
	needsOperator bool
	check         func(*session)
}

// basis is why an assumption is believed.
type basis string

const (
	documented basis = "documented"
	// unverified is for what AWS does not say, or says only in part.
	unverified basis = "unverified"
)

func assumptions() []assumption {
	return slices.Concat(addressAssumptions, readAssumptions, groupAssumptions,
		interfaceAssumptions, instanceAssumptions, iamAssumptions)
}

// verdict is how a check came out.
type verdict string

const (
	held   verdict = "HELD"
	broken verdict = "BROKEN"
	// unchecked means that something other than the assumption went wrong.
	unchecked verdict = "UNCHECKED"
	skipped   verdict = "SKIPPED"
)

// outcome is a verdict, with what was seen on the way to it.
type outcome struct {
	verdict verdict
	notes   []string
}

func (o outcome) print(out io.Writer, a assumption) {
	fmt.Fprintf(out, "%-10s%s (%s): %s\n", o.verdict, a.name, a.basis, a.statement)
	for _, note := range o.notes {
		fmt.Fprintf(out, "%-10s- %s\n", "", note)
	}
}
