package nft

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Clause is one part of a rule: a match such as Source.Is, or a statement such as Accept.
type Clause []expr.Any

// register is the one register that every clause uses. Each loads it before it reads it.
const register = 1

// word encodes a value in the host's byte order, as the kernel has marks, states and link indexes.
func word(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

// compare ends the rule unless the register compares with the value.
func compare(op expr.CmpOp, value []byte) *expr.Cmp {
	return &expr.Cmp{Op: op, Register: register, Data: value}
}

// masked sets the register to (register & mask) ^ xor.
func masked(mask, xor []byte) *expr.Bitwise {
	return &expr.Bitwise{
		SourceRegister: register,
		DestRegister:   register,
		Len:            4,
		Mask:           mask,
		Xor:            xor,
	}
}

// load puts some bytes of one of the packet's headers in the register.
func load(header expr.PayloadBase, offset, length uint32) *expr.Payload {
	return &expr.Payload{
		DestRegister: register,
		Base:         header,
		Offset:       offset,
		Len:          length,
	}
}

// meta matches a fact about the packet that is not in its headers, such as its link.
func meta(key expr.MetaKey, op expr.CmpOp, value []byte) Clause {
	return Clause{&expr.Meta{Key: key, Register: register}, compare(op, value)}
}

// Field is an address's offset in the IPv4 header.
type Field uint32

// The addresses of a packet.
const (
	Source      Field = 12
	Destination Field = 16
)

func (f Field) compare(op expr.CmpOp, prefix netip.Prefix) Clause {
	return Clause{
		load(expr.PayloadBaseNetworkHeader, uint32(f), net.IPv4len),
		masked(net.CIDRMask(prefix.Bits(), 32), word(0)),
		compare(op, prefix.Masked().Addr().AsSlice()),
	}
}

// Is matches one address.
func (f Field) Is(ip netip.Addr) Clause { return f.In(netip.PrefixFrom(ip, ip.BitLen())) }

// In matches a range.
func (f Field) In(prefix netip.Prefix) Clause { return f.compare(expr.CmpOpEq, prefix) }

// NotIn matches what is outside a range.
func (f Field) NotIn(prefix netip.Prefix) Clause { return f.compare(expr.CmpOpNeq, prefix) }

// Link is a link's index. Unlike a name, the kernel does not give it to the next link.
type Link uint32

// In matches what arrived by the link.
func (l Link) In() Clause { return meta(expr.MetaKeyIIF, expr.CmpOpEq, word(uint32(l))) }

// NotIn matches what did not arrive by the link.
func (l Link) NotIn() Clause { return meta(expr.MetaKeyIIF, expr.CmpOpNeq, word(uint32(l))) }

// Out matches what leaves by the link.
func (l Link) Out() Clause { return meta(expr.MetaKeyOIF, expr.CmpOpEq, word(uint32(l))) }

// NotOut matches what does not leave by the link.
func (l Link) NotOut() Clause { return meta(expr.MetaKeyOIF, expr.CmpOpNeq, word(uint32(l))) }

// InBy matches what arrived by the named link.
func InBy(name string) Clause {
	return meta(expr.MetaKeyIIFNAME, expr.CmpOpEq, append([]byte(name), 0))
}

// OutBy matches what leaves by the named link.
func OutBy(name string) Clause {
	return meta(expr.MetaKeyOIFNAME, expr.CmpOpEq, append([]byte(name), 0))
}

// Protocol matches an IP protocol number.
func Protocol(number uint8) Clause { return meta(expr.MetaKeyL4PROTO, expr.CmpOpEq, []byte{number}) }

// ToPorts matches a range of destination ports. It must follow a Protocol that has ports.
func ToPorts(first, last uint16) Clause {
	const portOffset, portLength = 2, 2
	return Clause{
		load(expr.PayloadBaseTransportHeader, portOffset, portLength),
		compare(expr.CmpOpGte, binary.BigEndian.AppendUint16(nil, first)),
		compare(expr.CmpOpLte, binary.BigEndian.AppendUint16(nil, last)),
	}
}

// ICMP matches one type and code of ICMP message.
func ICMP(kind, code uint8) Clause {
	return append(Protocol(unix.IPPROTO_ICMP),
		load(expr.PayloadBaseTransportHeader, 0, 2), // The type and the code are the first two bytes.
		compare(expr.CmpOpEq, []byte{kind, code}),
	)
}

// tracking matches some bits of a field of the packet's tracked connection.
func tracking(key expr.CtKey, mask uint32, op expr.CmpOp, value uint32) Clause {
	return Clause{
		&expr.Ct{Key: key, Register: register},
		masked(word(mask), word(0)),
		compare(op, word(value)),
	}
}

// Bits of a connection's status.
const (
	statusConfirmed = 1 << 3
	statusDNAT      = 1 << 5
)

// Matches on a packet's connection.
var (
	// Known matches a connection that has been answered, and errors about one.
	Known = tracking(expr.CtKeySTATE, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED, expr.CmpOpNeq, 0)
	// Invalid matches what belongs to no connection and cannot begin one.
	Invalid = tracking(expr.CtKeySTATE, expr.CtStateBitINVALID, expr.CmpOpNeq, 0)
	// First matches a connection's first packet, but not a repeat of it.
	First = tracking(expr.CtKeySTATUS, statusConfirmed, expr.CmpOpEq, 0)
	// Undiverted matches a connection whose destination is not translated.
	Undiverted = tracking(expr.CtKeySTATUS, statusDNAT, expr.CmpOpEq, 0)
	// Diverted matches a connection whose destination is translated.
	Diverted = tracking(expr.CtKeySTATUS, statusDNAT, expr.CmpOpNeq, 0)
)

// Mark is a value in some bits of a mark. The other bits are left to their owners.
type Mark struct {
	Value, Mask uint32
}

// OnConnection matches a connection that has the mark.
func (m Mark) OnConnection() Clause { return tracking(expr.CtKeyMARK, m.Mask, expr.CmpOpEq, m.Value) }

// SetOnConnection marks the connection.
func (m Mark) SetOnConnection() Clause {
	return Clause{
		&expr.Ct{Key: expr.CtKeyMARK, Register: register},
		masked(word(^m.Mask), word(m.Value)),
		&expr.Ct{Key: expr.CtKeyMARK, Register: register, SourceRegister: true},
	}
}

// SetOnPacket marks the packet, for routing.
func (m Mark) SetOnPacket() Clause {
	return Clause{
		&expr.Meta{Key: expr.MetaKeyMARK, Register: register},
		masked(word(^m.Mask), word(m.Value)),
		&expr.Meta{Key: expr.MetaKeyMARK, Register: register, SourceRegister: true},
	}
}

func translate(to netip.Addr, how expr.NAT) Clause {
	how.Family = unix.NFPROTO_IPV4
	how.RegAddrMin = register
	return Clause{&expr.Immediate{Register: register, Data: to.AsSlice()}, &how}
}

// SourceNAT translates the source, and keeps its port if that is free.
func SourceNAT(to netip.Addr) Clause { return translate(to, expr.NAT{Type: expr.NATTypeSourceNAT}) }

// RandomSourceNAT translates the source, and gives it a random port.
func RandomSourceNAT(to netip.Addr) Clause {
	return translate(to, expr.NAT{Type: expr.NATTypeSourceNAT, FullyRandom: true})
}

// DestinationNAT translates the destination.
func DestinationNAT(to netip.Addr) Clause { return translate(to, expr.NAT{Type: expr.NATTypeDestNAT}) }

// The verdicts. Accept ends only the current base chain, so a later one can still drop the packet.
var (
	Accept = Clause{&expr.Verdict{Kind: expr.VerdictAccept}}
	Drop   = Clause{&expr.Verdict{Kind: expr.VerdictDrop}}
)

// Jump runs another chain, and goes on if that has no verdict.
func Jump(chain string) Clause { return Clause{&expr.Verdict{Kind: expr.VerdictJump, Chain: chain}} }
