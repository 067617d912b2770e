/** AWS keys. The agent signs with any dummy key, and the proxy signs the request again with Signature Version 4. */
import { createHash } from 'node:crypto';
import { PAYLOAD_HEADER, signingOf } from '../../../engine/matching/aws-signing.js';
import { hostOf } from '../../../engine/network/hosts.js';
import { type Header, type RequestHead, valuesOf } from '../../../engine/request/head.js';
import { withHeaders } from '../../io/outgoing.js';
import { signChunks } from './aws-chunks.js';
import { awsKeys } from './aws-keys.js';
import type { Kind } from './kind.js';

/** Anything on the way, such as a corporate proxy, may change other headers. Content-Length may come or go with them. */
const SIGNED = /^(host|x-amz.*|content-(?!length$).*)$/;

export const aws: Kind<'aws'> = async (_credential, secret, tools) => {
  const [{ SignatureV4 }, { Hash }, credentials] = await Promise.all([
    import('@smithy/signature-v4'),
    import('@smithy/hash-node'),
    awsKeys(secret, tools),
  ]);
  const { sessionToken = '' } = credentials;
  const sha256 = Hash.bind(null, 'sha256');

  return {
    // The key's id is no secret, and is in many stored logs. S3 repeats a request that it rejects as spaced hexadecimal.
    secrets: [
      credentials.secretAccessKey,
      sessionToken,
      Buffer.from(sessionToken)
        .toString('hex')
        .replaceAll(/..(?!$)/g, '$& '),
    ],
    expiresAt: credentials.expiration?.getTime(),
    needsWholeBody: ({ request, match }) => signingOf(request.head, match).payload === undefined,

    async addTo(unsigned, incoming) {
      const { region, service, isS3, payload, isChunked } = signingOf(incoming.request.head, incoming.match);
      const { body } = unsigned;
      const isStreamed = isChunked || (!body && incoming.request.exchange.body.isPresent);
      const hash = payload !== undefined && isStreamed ? payload : hashOf(body);
      const outgoing = payload === undefined ? unsigned : withHeaders(unsigned, [PAYLOAD_HEADER, hash]);
      const { method, path, query, origin } = outgoing.head;

      const signer = new SignatureV4({
        credentials,
        region,
        service,
        sha256,
        uriEscapePath: !isS3,
        applyChecksum: false,
      });
      const signingDate = new Date();
      const parameters = new URLSearchParams(query);
      const { headers } = await signer.sign(
        {
          method,
          protocol: 'https:',
          hostname: origin.hostname,
          path: isS3 ? escapedOnce(path) : path,
          query: Object.fromEntries([...parameters.keys()].map((key) => [key, parameters.getAll(key)])),
          headers: headersToSign(outgoing.head),
          body,
        },
        { signingDate },
      );

      const names = ['Authorization', 'X-Amz-Date', 'X-Amz-Security-Token'];
      const added = names.flatMap((name): Header[] => {
        const value = headers[name.toLowerCase()];
        return value === undefined ? [] : [[name, value]];
      });
      // Whoever has the signature can send the same request again for fifteen minutes.
      const signature = headers.authorization!.slice(-64);
      const signed = { ...withHeaders(outgoing, ...added), masked: [Buffer.from(signature)] };
      if (!payload?.startsWith('STREAMING-AWS4-')) return signed;
      const context = { signer, signingDate, amzDate: headers['x-amz-date']!, region, service };
      return { ...signed, recode: (chunks) => signChunks(chunks, signature, context) };
    },
  };
};

/** S3 checks the signature against the object's name, however the client chose to escape it. */
function escapedOnce(path: string): string {
  const escape = (character: string): string =>
    `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
  return unescape(path).replaceAll(/[^\w.~/-]/g, escape);
}

function hashOf(body: Buffer | undefined): string {
  return createHash('sha256')
    .update(body ?? '')
    .digest('hex');
}

/** A repeated header is signed as its values joined by commas. Node gives a header's bytes as Latin-1. */
function headersToSign({ headers, origin }: RequestHead): Record<string, string> {
  const names = headers.map(([name]) => name.toLowerCase()).filter((name) => SIGNED.test(name));
  const valueOf = (name: string): string => Buffer.from(valuesOf(headers, name).join(','), 'latin1').toString();
  return { host: hostOf(origin), ...Object.fromEntries([...new Set(names)].map((name) => [name, valueOf(name)])) };
}
