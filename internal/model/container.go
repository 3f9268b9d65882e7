package model

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Container is the main container of another program's DaemonSet, whose settings Mooring reads.
type Container struct {
	corev1.Container
}

// MainContainer returns the container that is named after its DaemonSet, or else the first one. It
// returns an empty container if the DaemonSet is nil.
func MainContainer(set *appsv1.DaemonSet) Container {
	if set == nil || len(set.Spec.Template.Spec.Containers) == 0 {
		return Container{}
	}
	containers := set.Spec.Template.Spec.Containers
	for _, container := range containers {
		if container.Name == set.Name {
			return Container{container}
		}
	}
	return Container{containers[0]}
}

// Variable returns an environment variable's value, which is "" if it is not set. It reports false
// if the value comes from another object, and so is unknown.
func (c Container) Variable(name string) (value string, known bool) {
	known = true
	for _, variable := range c.Env { // The last of a name counts.
		if variable.Name == name {
			value = strings.TrimSpace(variable.Value)
			known = variable.ValueFrom == nil
		}
	}
	return value, known
}

// IsOn reports whether an environment variable is known to be "true".
func (c Container) IsOn(name string) bool {
	value, _ := c.Variable(name)
	return strings.EqualFold(value, "true")
}
