/** Tells from the start of a response's body whether an API that refuses with status 200 did what it was asked. */
import type { BodyFormat, RefusalDialect } from '../../engine/gate.js';
import type { Manifest } from '../../engine/manifest/manifest.js';
import type { GateMatch } from '../../engine/matching/gates.js';
import type { Entry } from '../../ledger/entry.js';
import type { BodyVerdict } from '../../protocol/ledger.js';
import type { ResponseReader } from './body-watcher.js';

/** `text` may be cut short. `calls` is the number of gated calls in the request. */
type Judge = (text: string, calls: number) => BodyVerdict;

/** Returns the members of a JSON object, and none for any other value. */
const membersOf = (value: unknown): Record<string, unknown> => (typeof value === 'object' ? { ...value } : {});

/** Returns the messages in a JSON text, which has several if it is a batch, and none if it cannot be parsed. */
function messagesIn(text: string): Record<string, unknown>[] {
  try {
    return [JSON.parse(text)].flat().map(membersOf);
  } catch {
    return [];
  }
}

/** A request of which only a part succeeded is neither accepted nor refused. */
function together([first = 'unclear', ...rest]: BodyVerdict[]): BodyVerdict {
  return rest.every((verdict) => verdict === first) ? first : 'unclear';
}

/** Slack's documentation says that the operation may have succeeded despite these. */
const SLACK_FAULTS: unknown[] = ['internal_error', 'fatal_error'];

/** `ok` comes first, so a long answer need not be whole. Webhooks and uploads answer in plain text. */
const slack: Judge = (text) => {
  const [{ ok, error } = {}] = messagesIn(text);
  if (ok === false) return SLACK_FAULTS.includes(error) ? 'unclear' : 'refused';
  return ok === true || /^\s*(\{\s*"ok"\s*:\s*true\b|ok\b)/i.test(text) ? 'accepted' : 'unclear';
};

/** The answer is JSON, or an event stream in which notifications may come first. */
const mcp: Judge = (text) => {
  const events = text.split(/\r?\n\r?\n/).map((event) => event.match(/(?<=^data:).*/gm)?.join('\n') ?? '');
  const answers = [text, ...events].flatMap(messagesIn).filter((message) => 'result' in message || 'error' in message);
  return together(answers.map(({ error, result }) => (error || membersOf(result).isError ? 'refused' : 'accepted')));
};

const graphql: Judge = (text, calls) =>
  together(
    messagesIn(text).map(({ data, errors }) => {
      const depths = [errors ?? []].flat().map((error) => [membersOf(error).path ?? []].flat().length);
      if (depths.length === 0) return data ? 'accepted' : 'unclear';
      // An error below a mutation's own field comes after the mutation has run. One mutation's error can also blank the
      // data of another that succeeded.
      const mayHaveRun =
        Object.values(membersOf(data)).some((value) => value !== null) ||
        depths.some((depth) => depth > (calls > 1 && !data ? 0 : 1));
      return mayHaveRun ? 'unclear' : 'refused';
    }),
  );

/** The server reports `ok` or `ng` for each ref, and ends with a flush packet. */
const gitPush: Judge = (text) => {
  const reports = text.endsWith('0000') ? (text.match(/(?<=[\da-f]{4})(ok|ng)(?= refs\/)/g) ?? []) : [];
  return together(reports.map((report) => (report === 'ok' ? 'accepted' : 'refused')));
};

const BY_DIALECT: Record<RefusalDialect, Judge | undefined> = {
  aws: undefined,
  graphql: undefined,
  kubernetes: undefined,
  slack,
  mcp,
};

const BY_FORMAT: Record<BodyFormat, Judge | undefined> = {
  json: undefined,
  form: undefined,
  multipart: undefined,
  'aws-query': undefined,
  graphql,
  'git-push': gitPush,
  gmail: undefined,
  grpc: undefined,
  opaque: undefined,
  unread: undefined,
};

/** Returns undefined for an API whose status says it all. */
export function judgeFor({ skills }: Manifest, match: GateMatch, { calls }: Entry): ResponseReader | undefined {
  const formats = match.skills.flatMap(({ endpoints }) => endpoints.flatMap(({ endpoint }) => endpoint.formats));
  const dialect = skills.find(
    ({ id, refusal }) => refusal && calls.some(({ call }) => call.gate.skill_id === id),
  )?.refusal;
  const judge = formats.map((format) => BY_FORMAT[format]).find(Boolean) ?? (dialect && BY_DIALECT[dialect]);
  return judge && ((text) => judge(text, calls.length));
}
