/** Decides whether an agent may connect to an IP address. */
import ipaddr from 'ipaddr.js';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

export interface AddressRules {
  /** CIDR ranges that may be dialled although they are not public. */
  allowPrivate: string[];
  /**
   * True if the operator listed the host by name in `egress.allow_private`, which permits the addresses in
   * INTERNAL_RANGES.
   */
  isNamed?: boolean;
  /** Countersign's own listeners. An entry without an address is on this machine. */
  own: { address?: string; port: number }[];
  /** The addresses of this machine's interfaces. */
  local: string[];
}

/** Link-local is left out, so that listing a name can never expose a cloud's metadata service. */
const INTERNAL_RANGES = ['private', 'loopback', 'carrierGradeNat', 'uniqueLocal'];

const NAT64 = ipaddr.IPv6.parseCIDR('64:ff9b::/96');
const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');

/** The address that packets really reach. An IPv4 address embedded in an IPv6 one is checked as IPv4. */
function destination(text: string): Address {
  const address = ipaddr.process(text);
  const translated = address instanceof ipaddr.IPv6 && address.match(NAT64);
  return translated ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}

function isPublic(address: Address): boolean {
  return address.range() === 'unicast' && (address instanceof ipaddr.IPv4 || address.match(GLOBAL_IPV6));
}

export function isPublicAddress(text: string): boolean {
  return isPublic(destination(text));
}

/** Whether public DNS can never have this name, so that it can only lead to an internal host. */
export function isInternalName(hostname: string): boolean {
  return !hostname.includes('.') || /\.(localhost|localdomain|local|internal|home\.arpa)$/.test(hostname);
}

function isSameAddress(address: Address, other: string): boolean {
  return destination(other).toString() === address.toString();
}

function isInRange(address: Address, range: string): boolean {
  const [network, bits] = ipaddr.parseCIDR(range);
  return network.kind() === address.kind() && address.match(network, bits);
}

export function judgeAddress(text: string, port: number, rules: AddressRules): 'allowed' | 'private' | 'own' {
  const address = destination(text);
  const isLocal = (each: Address): boolean =>
    ['loopback', 'unspecified'].includes(each.range()) || rules.local.some((local) => isSameAddress(each, local));
  // A listener on this machine may answer on any of the machine's addresses, whichever one was configured.
  const reaches = (own: string | undefined): boolean =>
    own === undefined || isLocal(destination(own)) ? isLocal(address) : isSameAddress(address, own);
  if (rules.own.some((own) => own.port === port && reaches(own.address))) return 'own';
  if (rules.isNamed && INTERNAL_RANGES.includes(address.range())) return 'allowed';
  return isPublic(address) || rules.allowPrivate.some((range) => isInRange(address, range)) ? 'allowed' : 'private';
}
