import ipaddr from 'ipaddr.js';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

export interface AddressRules {
  /** CIDR ranges that may be dialled although they are not public. */
  allowPrivate: string[];
  /** The operator has listed the host by name, which opens the addresses that internal hosts have. */
  isNamed?: boolean;
  /** Countersign's own listeners. One with no address is on this machine. */
  own: { address?: string; port: number }[];
  /** The addresses of this machine's interfaces. */
  local: string[];
}

/** Not link-local: a name must not be enough to reach a cloud's metadata service. */
const INTERNAL_RANGES = ['private', 'loopback', 'carrierGradeNat', 'uniqueLocal'];

const NAT64 = ipaddr.IPv6.parseCIDR('64:ff9b::/96');
const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');

/** The address that packets really reach: an IPv4 address dressed as IPv6 is judged as itself. */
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

/** A name that public DNS never holds, so that it can only lead somewhere inside. */
export function isInternalName(hostname: string): boolean {
  return !hostname.includes('.') || /\.(localhost|localdomain|local|internal|home\.arpa)$/.test(hostname);
}

function is(address: Address, other: string): boolean {
  return destination(other).toString() === address.toString();
}

function isIn(address: Address, range: string): boolean {
  const [network, bits] = ipaddr.parseCIDR(range);
  return network.kind() === address.kind() && address.match(network, bits);
}

export function judgeAddress(text: string, port: number, rules: AddressRules): 'allowed' | 'private' | 'own' {
  const address = destination(text);
  const isLocal = (each: Address): boolean =>
    ['loopback', 'unspecified'].includes(each.range()) || rules.local.some((local) => is(each, local));
  // A listener on this machine may answer at any of the machine's addresses, whichever one it is known by.
  const reaches = (own: string | undefined): boolean =>
    own === undefined || isLocal(destination(own)) ? isLocal(address) : is(address, own);
  if (rules.own.some((own) => own.port === port && reaches(own.address))) return 'own';
  if (rules.isNamed && INTERNAL_RANGES.includes(address.range())) return 'allowed';
  return isPublic(address) || rules.allowPrivate.some((range) => isIn(address, range)) ? 'allowed' : 'private';
}
