package expose

// external-dns reads the annotations of one prefix. Its default is the older one up to v0.21.
const (
	externalDNSPrefix      = "external-dns.kubernetes.io/"
	olderExternalDNSPrefix = "external-dns.alpha.kubernetes.io/"
)

// tellExternalDNS sets one of external-dns's annotations on the Service, under both prefixes.
func (d *Derived) tellExternalDNS(name, value string) {
	d.Service.Annotations[externalDNSPrefix+name] = value
	d.Service.Annotations[olderExternalDNSPrefix+name] = value
}

// hideFromExternalDNS names another controller for the Service. external-dns then skips it, even if
// it has a template that gives every Service a name.
func (d *Derived) hideFromExternalDNS() {
	d.tellExternalDNS("controller", "mooring")
}
