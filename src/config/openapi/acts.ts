/** Suggests an act and a risk level for an operation, from its method and the words in its names. */
import type { Risk } from '../../engine/risk.js';
import type { ApiOperation } from './operations.js';
import { singular, slug, vocabulary, wordsOf } from './text.js';

const READ_METHODS = ['GET', 'HEAD', 'OPTIONS'];
const METHOD_VERBS: Record<string, string> = { POST: 'create', PUT: 'update', PATCH: 'update', DELETE: 'delete' };

const READING = vocabulary(`get list search find retrieve fetch read show view check query lookup download count
  describe preview validate render`);
const CHANGING = vocabulary(`create add update set edit modify replace rename upload enable start stop restart mark post
  assign lock unlock restore open push share join leave kick install uninstall`);
/** Each of these is a noun as well as a verb, so it can also appear in the name of a read. */
const PAYING = vocabulary('pay charge refund transfer payout capture withdraw purchase buy sell trade');
const IRREVERSIBLE =
  vocabulary(`delete remove destroy purge erase wipe drop cancel void reverse revoke terminate send publish
  merge deploy dispatch approve reject confirm finalize submit invite grant reset disable suspend ban close archive`);
/** What these operations do depends on a value in the request, and that value could mean "delete". */
const OPEN_ENDED = vocabulary('execute exec run invoke eval command graphql rpc sql batch');
const MONEY = vocabulary('payment invoice order subscription billing checkout withdrawal deposit wallet credit debit');
const PAYMENTS = vocabulary('payment withdrawal deposit donation topup');
const ACCESS = vocabulary(`permission role secret key token password credential collaborator member membership admin
  hook webhook protection policy`);
const MESSAGES = vocabulary('message mail email sms call');
/** An operation that is named with one of these verbs is never a read. */
const NEVER_READING = vocabulary(
  'delete remove destroy purge erase wipe cancel revoke terminate send pay create update',
);

export interface Act {
  requires: string;
  risk: Risk;
  /** Whether the operation could do anything, so that no policy should cover it. */
  isOpenEnded: boolean;
  /** False for a read. */
  needsGate: boolean;
  notes: string[];
}

function isReadMethod(method: string): boolean {
  return READ_METHODS.includes(method);
}

/** Whether the operation is named for moving money, and makes one new payment instead of changing an existing one. */
export function isPayment({ method, path, id }: ApiOperation): boolean {
  const last =
    path
      .replace(/(\.json|\/(create|new)?)$/, '')
      .split('/')
      .at(-1) ?? '';
  const named = [wordsOf(last).at(-1) ?? '', wordsOf(id)[0] ?? ''].map(singular);
  return method === 'POST' && !last.endsWith('}') && named.some((word) => PAYING.has(word) || PAYMENTS.has(word));
}

export function actOf(operation: ApiOperation, hasMoney: boolean): Act {
  const { method, path, id, summary } = operation;
  const segments = path.split('/').map((segment) => wordsOf(segment.replace(/\{[^{}]*\}|\.json$/g, ' ')));
  const literals = segments.filter((words) => words.length > 0 && !/^v?\d/.test(words[0] ?? ''));
  const last = segments.at(-1) ?? [];
  const said = [...wordsOf(summary).slice(0, 1).map(singular), ...wordsOf(id.replace(/.*\//, '')), ...wordsOf(summary)];
  const isAmong = (words: string[], ...kinds: Set<string>[]): string | undefined =>
    words.find((word) => kinds.some((kind) => kind.has(word)));

  const saysItReads = isAmong(said, READING) !== undefined;
  const writeVerb =
    isAmong(last, NEVER_READING) ??
    (saysItReads ? undefined : isAmong([...last, ...said], IRREVERSIBLE, PAYING, CHANGING));
  if (isReadMethod(method) && writeVerb === undefined) {
    return { requires: nameOf('read', literals), risk: 'low', isOpenEnded: false, needsGate: false, notes: [] };
  }

  // A word that can also be a noun counts as the verb only if it comes first: "Run a script", but not "Label a run".
  const opening = [wordsOf(id)[0] ?? '', said[0] ?? ''];
  const spoken = said.filter((word) => word !== method.toLowerCase());
  const named =
    isAmong(last, IRREVERSIBLE, PAYING) ??
    isAmong(opening, PAYING) ??
    isAmong(spoken, IRREVERSIBLE, CHANGING, READING) ??
    isAmong(opening, OPEN_ENDED);
  const verb = isReadMethod(method) ? writeVerb : method === 'DELETE' ? isAmong(said, IRREVERSIBLE) : named;
  const onItem = method === 'POST' && path.endsWith('}');
  const requires = nameOf(verb ?? (onItem ? 'update' : METHOD_VERBS[method]) ?? 'call', literals, hasMoney);

  const words = [...literals.flat(), ...said].map(singular);
  const isOpenEnded = isAmong([...opening, ...last], OPEN_ENDED) !== undefined;
  const isSensitive = isAmong(words, IRREVERSIBLE, PAYING, MONEY, ACCESS, MESSAGES) !== undefined;
  const notes = [
    isReadMethod(method) && `It is a ${method}, but "${writeVerb}" sounds like a change.`,
    isOpenEnded && 'Its name does not say what it can do, so no policy covers it.',
    READING.has(verb ?? '') && 'It sounds like a read. If it changes nothing, you can let it pass.',
  ].filter((note) => note !== false);
  const risk = method === 'DELETE' || hasMoney || isSensitive || isOpenEnded ? 'high' : 'medium';
  return { requires, risk, isOpenEnded, needsGate: true, notes };
}

/**
 * Names the act `delete_branch` and not just `delete`, because a policy for an act covers every gate with that act, in
 * any skill.
 */
function nameOf(verb: string, literals: string[][], hasMoney = false): string {
  const nouns = literals
    .map((words) => words.filter((word) => singular(word) !== verb))
    .findLast((words) => words.length > 0);
  const noun = (nouns ?? []).slice(-3).map((word, index, all) => (index === all.length - 1 ? singular(word) : word));
  const paying = verb === 'create' ? noun.join('_') : verb;
  return PAYING.has(paying) && (hasMoney || paying === 'refund') ? paying : slug([verb, ...noun], '_');
}
