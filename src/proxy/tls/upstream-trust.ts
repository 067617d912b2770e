import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';

/** Reading the public roots stops all traffic for a fifth of a second, so a reload that adds no CA does not repeat it. */
const latest = new LRUCache<string, SecureContext, string[]>({
  max: 1,
  memoMethod: (_key, _stale, { context: cas }) =>
    createSecureContext(cas.length > 0 ? { ca: [...rootCertificates, ...cas] } : {}),
});

/** What verifies an upstream: the public roots and `cas`. */
export const trustWith = (cas: string[]): SecureContext => latest.memo(cas.join('\n'), { context: cas });
