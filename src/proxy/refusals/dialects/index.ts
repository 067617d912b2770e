/** Chooses a dialect for a refusal, because some clients hide the ordinary response or retry it for half an hour. */
import type { RefusalDialect } from '../../../engine/gate.js';
import type { Manifest } from '../../../engine/manifest/manifest.js';
import { guards, splitPattern } from '../../../engine/network/hosts.js';
import { REFUSAL_STATUS } from '../../../engine/refusal.js';
import { type RequestHead, valuesOf } from '../../../engine/request/head.js';
import { errorOf, type OwnResponse, textResponse } from '../responses.js';
import { aws } from './aws.js';
import { type Dialect, JSON_TYPE, type Refused } from './dialect.js';
import { git } from './git.js';
import { kubernetes } from './kubernetes.js';
import { mcp } from './mcp.js';

/** Slack's SDK retries every status but 200, and shows `error` alone. */
const slack: Dialect = ({ refusal }) => ({
  status: 200,
  contentType: JSON_TYPE,
  body: JSON.stringify({ ok: false, error: refusal.message, countersign: errorOf(refusal) }),
});

/** npm prints `error` as a string. */
const npm: Dialect = ({ refusal }) => ({
  contentType: JSON_TYPE,
  body: JSON.stringify({ message: refusal.message, error: refusal.message, countersign: errorOf(refusal) }),
});

/** Resend's Python SDK takes an answer with no `statusCode` for a success, whatever its status. */
const resend: Dialect = ({ refusal }) => {
  const { code, message } = refusal;
  const error = { statusCode: REFUSAL_STATUS[code], name: code, message, countersign: errorOf(refusal) };
  return { contentType: JSON_TYPE, body: JSON.stringify(error) };
};

/** A GraphQL client shows `errors`, and some read them only with status 200. The host may also have a REST API. */
const graphql: Dialect = ({ refusal, head }) => {
  if (!/\/graphql(\.json)?$/.test(head.path)) return undefined;
  const errors = [{ message: refusal.message, extensions: { countersign: errorOf(refusal) } }];
  return { status: 200, contentType: JSON_TYPE, body: JSON.stringify({ errors }) };
};

const BY_SKILL: Record<RefusalDialect, Dialect> = { aws, graphql, kubernetes, slack, mcp };

/**
 * These are chosen by User-Agent, since a host that is not allowed has no skill. Trusting that header is safe, because
 * a dialect changes only the format and never the verdict.
 */
const BY_USER_AGENT: [userAgent: RegExp, Dialect][] = [
  [/^git\//, git],
  [/^kubectl(\.exe)?\//, kubernetes],
  [/^npm\//, npm],
  [/^resend-python:/, resend],
  [/@slack:web-api\//, slack],
  [/^(aws-sdk-|aws-cli\/|Boto3\/|Botocore\/)/, aws],
];

function dialectsFor(head: RequestHead, manifest: Manifest | undefined): Dialect[] {
  const [userAgent = ''] = valuesOf(head.headers, 'user-agent');
  const dialects = [
    ...BY_USER_AGENT.flatMap(([pattern, dialect]) => (pattern.test(userAgent) ? dialect : [])),
    ...(manifest?.skills ?? []).flatMap(({ refusal, hosts }) =>
      refusal && hosts.some((host) => guards(splitPattern(host), head.origin)) ? BY_SKILL[refusal] : [],
    ),
  ];
  // Only kubectl reads a refused handshake in a dialect. To some other clients, a 200 means that the stream has begun.
  return head.upgrade ? dialects.filter((dialect) => dialect === kubernetes) : dialects;
}

export function hasDialect(head: RequestHead, manifest: Manifest): boolean {
  return dialectsFor(head, manifest).length > 0;
}

/** Reformats the `ordinary` response in the first dialect that suits the request. */
export async function answerInDialect(
  ordinary: OwnResponse,
  refused: Refused,
  manifest: Manifest | undefined,
): Promise<OwnResponse> {
  for (const dialect of dialectsFor(refused.head, manifest)) {
    const response = await dialect(refused);
    if (!response) continue;
    const headers = [...ordinary.headers.filter(([name]) => !name.startsWith('Content-')), ...(response.headers ?? [])];
    return textResponse(response.status ?? ordinary.status, ordinary.phrase, response, headers);
  }
  return ordinary;
}
