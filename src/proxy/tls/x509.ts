/**
 * Writes the X.509 certificates of RFC 5280 that a CA with an ECDSA key needs. Node can only read certificates, and a
 * library that knows all of X.509 would take 4 MB of every sidecar.
 */
import { createHash, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as asn1 from 'asn1js';
import ipaddr from 'ipaddr.js';

type Value = asn1.AsnType;

const OID = {
  commonName: '2.5.4.3',
  organization: '2.5.4.10',
  subjectKeyIdentifier: '2.5.29.14',
  keyUsage: '2.5.29.15',
  subjectAltName: '2.5.29.17',
  basicConstraints: '2.5.29.19',
  authorityKeyIdentifier: '2.5.29.35',
  extendedKeyUsage: '2.5.29.37',
  serverAuth: '1.3.6.1.5.5.7.3.1',
  ecdsaWithSha256: '1.2.840.10045.4.3.2',
};
const CONTEXT_CLASS = 3;
const TAG = { version: 0, extensions: 3, keyIdentifier: 0, dnsName: 2, ipAddress: 7 };
const VERSION_3 = 2;

const sequence = (...value: Value[]): Value => new asn1.Sequence({ value });
const oid = (name: keyof typeof OID): Value => new asn1.ObjectIdentifier({ value: OID[name] });
const yes = (): Value => new asn1.Boolean({ value: true });
const explicit = (tagNumber: number, value: Value): Value =>
  new asn1.Constructed({ idBlock: { tagClass: CONTEXT_CLASS, tagNumber }, value: [value] });
const implicit = (tagNumber: number, valueHex: Uint8Array): Value =>
  new asn1.Primitive({ idBlock: { tagClass: CONTEXT_CLASS, tagNumber }, valueHex });

const decode = (der: Uint8Array): Value => asn1.fromBER(der).result;
const partsOf = (value: Value | undefined): Value[] => (value as asn1.Constructed).valueBlock.value;
const bytesOf = (value: Value | undefined): Uint8Array => (value as asn1.OctetString).valueBlock.valueHexView;

function nameOf(type: 'commonName' | 'organization', value: string): Value {
  return sequence(new asn1.Set({ value: [sequence(oid(type), new asn1.Utf8String({ value }))] }));
}

/** A certificate's times are whole seconds, with two digits for a year before 2050. */
function timeOf(ms: number): Value {
  const valueDate = new Date(ms - (ms % 1000));
  return valueDate.getUTCFullYear() < 2050 ? new asn1.UTCTime({ valueDate }) : new asn1.GeneralizedTime({ valueDate });
}

const publicKeyInfoOf = (key: KeyObject): Value => decode(key.export({ type: 'spki', format: 'der' }));

function keyIdOf(key: KeyObject): Uint8Array {
  const [, bits] = partsOf(publicKeyInfoOf(key));
  return createHash('sha1').update(bytesOf(bits)).digest();
}

const extension = (name: keyof typeof OID, value: Value, ...flags: Value[]): Value =>
  sequence(oid(name), ...flags, new asn1.OctetString({ valueHex: value.toBER() }));
const critical = (name: keyof typeof OID, value: Value): Value => extension(name, value, yes());

const KEY_USAGE = {
  digitalSignature: { valueHex: Uint8Array.of(0b1000_0000), unusedBits: 7 },
  keyCertSignAndCrlSign: { valueHex: Uint8Array.of(0b0000_0110), unusedBits: 1 },
};

export interface Issuer {
  name: Value;
  keyId: Uint8Array;
  privateKey: KeyObject;
}

/** The times are in milliseconds since 1970. */
export interface Terms {
  publicKey: KeyObject;
  notBefore: number;
  notAfter: number;
}

function certify(issuer: Issuer, subject: Value, terms: Terms, extensions: Value[]): string {
  const algorithm = sequence(oid('ecdsaWithSha256'));
  // The first byte keeps the number positive, and as short as DER requires.
  const serialNumber = new asn1.Integer({ valueHex: Uint8Array.of(1, ...randomBytes(15)) });
  const keyId = extension('subjectKeyIdentifier', new asn1.OctetString({ valueHex: keyIdOf(terms.publicKey) }));
  const signed = sequence(
    explicit(TAG.version, new asn1.Integer({ value: VERSION_3 })),
    serialNumber,
    algorithm,
    issuer.name,
    sequence(timeOf(terms.notBefore), timeOf(terms.notAfter)),
    subject,
    publicKeyInfoOf(terms.publicKey),
    explicit(TAG.extensions, sequence(...extensions, keyId)),
  );
  const signature = sign('sha256', Buffer.from(signed.toBER()), issuer.privateKey);
  const certificate = sequence(signed, algorithm, new asn1.BitString({ valueHex: signature }));
  return new X509Certificate(Buffer.from(certificate.toBER())).toString();
}

/** A CA's own certificate, as PEM. It may sign for servers, and for no other CA. */
export function rootCertificate(commonName: string, privateKey: KeyObject, terms: Terms): string {
  const name = nameOf('commonName', commonName);
  return certify({ name, keyId: keyIdOf(terms.publicKey), privateKey }, name, terms, [
    critical('basicConstraints', sequence(yes(), new asn1.Integer({ value: 0 }))),
    critical('keyUsage', new asn1.BitString(KEY_USAGE.keyCertSignAndCrlSign)),
  ]);
}

/** A server's certificate, as PEM. `host` is a name, or an address without brackets. */
export function leafCertificate(host: string, issuer: Issuer, terms: Terms): string {
  const altName = isIP(host)
    ? implicit(TAG.ipAddress, Uint8Array.from(ipaddr.parse(host).toByteArray()))
    : implicit(TAG.dnsName, Buffer.from(host));
  return certify(issuer, nameOf('organization', 'Countersign'), terms, [
    critical('basicConstraints', sequence()),
    critical('keyUsage', new asn1.BitString(KEY_USAGE.digitalSignature)),
    extension('extendedKeyUsage', sequence(oid('serverAuth'))),
    // Strict verifiers, such as Python's from 3.13, reject a leaf without this extension.
    extension('authorityKeyIdentifier', sequence(implicit(TAG.keyIdentifier, issuer.keyId))),
    extension('subjectAltName', sequence(altName)),
  ]);
}

/** A leaf must copy its CA's name and key identifier, because other tools, such as Helm, write those differently. */
export function issuerOf(root: X509Certificate, privateKey: KeyObject): Issuer {
  const fields = partsOf(partsOf(decode(root.raw))[0]);
  const isTagged = ({ idBlock }: Value): boolean => idBlock.tagClass === CONTEXT_CLASS;
  const [_serialNumber, _algorithm, _issuer, _validity, name] = fields.filter((field) => !isTagged(field));
  const extensions = fields.find((field) => isTagged(field) && field.idBlock.tagNumber === TAG.extensions);
  const stated = (extensions ? partsOf(partsOf(extensions)[0]) : [])
    .map(partsOf)
    .find(([type]) => (type as asn1.ObjectIdentifier).getValue() === OID.subjectKeyIdentifier);
  const keyId = stated ? bytesOf(decode(bytesOf(stated.at(-1)))) : keyIdOf(root.publicKey);
  return { name: name!, keyId, privateKey };
}
