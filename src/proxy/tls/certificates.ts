/**
 * Creates the proxy's certificate authority (CA), and issues and caches a certificate for each host that it decrypts.
 */
import { createPrivateKey, generateKeyPair, type KeyObject, randomBytes, X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import { promisify } from 'node:util';
import { LRUCache } from 'lru-cache';
import { DAY_MS } from '../../engine/time.js';
import { issuerOf, leafCertificate, rootCertificate } from './x509.js';

const CURVE = 'prime256v1';

function newKeys(): Promise<{ publicKey: KeyObject; privateKey: KeyObject }> {
  return promisify(generateKeyPair)('ec', { namedCurve: CURVE });
}

function pemOf(privateKey: KeyObject): string {
  return privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
}

/** A new CA: its private key and its certificate, as one PEM text. */
export async function createAuthority(name: string): Promise<string> {
  const { publicKey, privateKey } = await newKeys();
  // Clients look a root up by its name, so two of ours in one bundle must not share one.
  const certificate = rootCertificate(`${name} ${randomBytes(4).toString('hex')}`, privateKey, {
    publicKey,
    // A CA is stored for years, so one created while the clock is ahead must still be valid after the clock is
    // corrected.
    notBefore: Date.parse('2020-01-01'),
    notAfter: Date.now() + 3650 * DAY_MS,
  });
  return pemOf(privateKey) + certificate;
}

export interface CertificateAuthority {
  /** What a client must trust. */
  certificate: string;
  /** `host` is a name, or an address without brackets. */
  issue(host: string): Promise<{ key: string; cert: string }>;
  contextFor(host: string): Promise<SecureContext>;
}

export async function openAuthority(pem: string): Promise<CertificateAuthority> {
  const root = new X509Certificate(pem);
  const signingKey = createPrivateKey(pem);
  if (signingKey.asymmetricKeyDetails?.namedCurve !== CURVE) throw new Error("the CA's key is not on the curve P-256");
  const issuer = issuerOf(root, signingKey);
  // One key serves every leaf. It never leaves this process, and a key for each host would protect nothing more.
  const { publicKey, privateKey } = await newKeys();
  const key = pemOf(privateKey);

  const issue = async (host: string): Promise<{ key: string; cert: string }> => {
    // Validity starts a day ago, for clients whose clock is behind.
    const terms = { publicKey, notBefore: Date.now() - DAY_MS, notAfter: Date.now() + 30 * DAY_MS };
    return { key, cert: leafCertificate(host, issuer, terms) };
  };

  // Renewal uses the wall clock, as a leaf's expiry does. A monotonic clock stops while a laptop sleeps.
  const contexts = new LRUCache<string, { context: Promise<SecureContext>; issuedAt: number }>({ max: 1000 });
  return {
    certificate: root.toString(),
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
