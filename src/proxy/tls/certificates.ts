/**
 * Creates the proxy's certificate authority (CA), and issues and caches a certificate for each host that it decrypts.
 */
import 'reflect-metadata';
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import * as x509 from '@peculiar/x509';
import { LRUCache } from 'lru-cache';
import { DAY_MS } from '../../engine/time.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function pemOf(privateKey: webcrypto.CryptoKey): string {
  return KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
}

/** Validity starts a day ago, for clients whose clock is behind. */
function validFor(days: number): { serialNumber: string; notBefore: Date; notAfter: Date } {
  const now = Date.now();
  const serialNumber = `1${randomBytes(16).toString('hex').slice(1)}`;
  return { serialNumber, notBefore: new Date(now - DAY_MS), notAfter: new Date(now + days * DAY_MS) };
}

/** A new CA: its private key and its certificate, as one PEM text. */
export async function createAuthority(name: string): Promise<string> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...validFor(3650),
    // A CA is stored for years, so one created while the clock is ahead must still be valid after the clock is
    // corrected.
    notBefore: new Date('2020-01-01'),
    // Clients look a root up by its name, so two of ours in one bundle must not share one.
    name: `CN=${name} ${randomBytes(4).toString('hex')}`,
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return `${pemOf(keys.privateKey)}${certificate.toString('pem')}\n`;
}

export interface CertificateAuthority {
  /** What a client must trust. */
  certificate: string;
  /** `host` is a name, or an address without brackets. */
  issue(host: string): Promise<{ key: string; cert: string }>;
  contextFor(host: string): Promise<SecureContext>;
}

export async function openAuthority(pem: string): Promise<CertificateAuthority> {
  const root = new x509.X509Certificate(pem.slice(pem.indexOf('-----BEGIN CERTIFICATE-----')));
  const der = createPrivateKey(pem).export({ type: 'pkcs8', format: 'der' });
  const signingKey = await webcrypto.subtle.importKey('pkcs8', der, ALGORITHM, false, ['sign']);
  // One key serves every leaf. It never leaves this process, and a key for each host would protect nothing more.
  const leafKeys = await newKeys();
  const key = pemOf(leafKeys.privateKey);
  const rootKeyId = root.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const extensions = [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    await x509.SubjectKeyIdentifierExtension.create(leafKeys.publicKey),
    // Strict verifiers, such as Python's from 3.13, reject a leaf without this extension. It must copy the CA's own key
    // identifier, because other tools, such as Helm, compute that differently.
    rootKeyId
      ? new x509.AuthorityKeyIdentifierExtension(rootKeyId)
      : await x509.AuthorityKeyIdentifierExtension.create(root.publicKey),
  ];

  const issue = async (host: string): Promise<{ key: string; cert: string }> => {
    const leaf = await x509.X509CertificateGenerator.create({
      ...validFor(30),
      subject: 'O=Countersign',
      issuer: root.subjectName,
      publicKey: leafKeys.publicKey,
      signingKey,
      signingAlgorithm: ALGORITHM,
      extensions: [
        ...extensions,
        new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? 'ip' : 'dns', value: host }]),
      ],
    });
    return { key, cert: leaf.toString('pem') };
  };

  // Renewal uses the wall clock, as a leaf's expiry does. A monotonic clock stops while a laptop sleeps.
  const contexts = new LRUCache<string, { context: Promise<SecureContext>; issuedAt: number }>({ max: 1000 });
  return {
    certificate: `${root.toString('pem')}\n`,
    issue,
    contextFor(host) {
      const cached = contexts.get(host);
      // A leaf that was issued while the clock was ahead is not valid yet.
      const age = Date.now() - (cached?.issuedAt ?? 0);
      if (cached && age >= 0 && age < DAY_MS) return cached.context;
      // The proxy asks no client for a certificate. Without `ca`, Node would load all the public roots to check one.
      const context = issue(host).then((leaf) => createSecureContext({ ...leaf, ca: [] }));
      contexts.set(host, { context, issuedAt: Date.now() });
      return context;
    },
  };
}
