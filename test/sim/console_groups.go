package sim

import "maps"

// EKS tags the group that it makes for a cluster's nodes, and load balancer controllers look for that tag.
func init() {
	nodeGroup.Tags = map[string]string{"kubernetes.io/cluster/lab": "owned"}
}

// SetGroupTags replaces a group's tags.
func (c *Cloud) SetGroupTags(id string, tags map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(func(s state) {
		group := s.groups[id]
		group.Tags = maps.Clone(tags)
		s.groups[id] = group
	})
}
