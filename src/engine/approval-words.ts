/** Words the warnings about an approval, so that the console, the command line and Slack give the same ones. */
import { LEARNING_SKILL } from './acts.js';
import { hasBinaryPart, isCut } from './request/marks.js';

/** What the proxy notes about a body that no gate parsed. An agent's own key of this form would be in quotes. */
export const BODY_LABELS = new Map([
  ['body:text', 'The body, as text'],
  ['body:type', 'The body’s content type'],
  ['body:bytes', 'The body’s size, in bytes'],
  ['body:binary', 'The body is not plain text'],
  ['body:protobuf', 'The values in the body, in order, without names or empty texts'],
  ['body:packed_bytes', 'The body’s compressed size, in bytes'],
  ['body:secret', 'The body, which holds secrets'],
  ['mail:unclear', 'Why the mail is unclear'],
  ['stream:protocol', 'Opens an unread stream'],
]);

export function labelIn(labels: Record<string, string>, field: string): string {
  return Object.hasOwn(labels, field) ? labels[field]! : (BODY_LABELS.get(field) ?? field);
}

interface Request {
  /** Each field's name, and its value as JSON text. */
  bound: [string, string][];
  undeclared: [string, string][];
  skill_id: string | null;
  requires: string;
  amount_field: string | null;
  money: object | null;
  labels: Record<string, string>;
}

/** An effect of approving that the request's values do not show. One with a title is a warning. */
export interface Caveat {
  title?: string;
  text: string;
}

export function caveatsOf({ bound, undeclared, skill_id, requires, amount_field, money, labels }: Request): Caveat[] {
  const values = new Map([...undeclared, ...bound]);
  const caveats: (Caveat | false)[] = [
    amount_field !== null &&
      !money && {
        title: 'Its amount cannot be read',
        text:
          `This operation moves money, but “${labelIn(labels, amount_field)}” is missing, is not written as expected, or ` +
          'is in another currency. Some APIs take a missing amount to mean all of it.',
      },
    values.has('batch:copy') && {
      title: 'The request does this more than once',
      text: `This is copy ${values.get('batch:copy')} of one operation in a batch. Approving makes it happen once more.`,
    },
    values.has('batch:size') && { text: `Approving sends all ${values.get('batch:size')} items of this batch.` },
    requires === 'unlisted' && {
      text:
        skill_id === LEARNING_SKILL
          ? "This comes from a learning run. Approving sends this one request, and puts this kind of write in the agent's draft."
          : `The skill ${skill_id} does not say what this does.`,
    },
    values.has('mail:unclear') && {
      title: 'Mail servers could read this mail differently',
      text: 'It may reach other people, or say more, than its fields suggest. Read why it is unclear before you approve.',
    },
    values.has('body:text') &&
      !values.has('body:binary') &&
      !values.has('body:unread') && {
        title: 'Its body could not be read as fields',
        text: `You see its ${values.get('body:bytes')} bytes as text. Approving sends exactly those bytes.`,
      },
    values.has('body:binary') &&
      !values.has('body:unread') && {
        title: 'Its body is not shown whole',
        text:
          `Its ${values.get('body:bytes')} bytes are not plain text, and you see only what is readable in them. Approving ` +
          'sends exactly those bytes, whatever they say.',
      },
    values.has('body:secret') && {
      title: 'Its body is not shown',
      text: `Its ${values.get('body:bytes')} bytes hold secrets. Approving sends exactly those bytes, whatever they say.`,
    },
    values.has('body:unread') && {
      title: 'Its body is not read',
      text: 'You see where this request goes, and not what it carries. Approving sends it with any body, of any size.',
    },
    values.has('stream:protocol') && {
      title: 'It opens a stream that nobody reads',
      text: bound.some(([name]) => name === 'stream:protocol')
        ? 'You approve how it starts. Whatever the agent then types or sends in it meets no gate, and is not recorded.'
        : 'The skill does not expect a stream here. Whatever the agent sends in it, even other requests, meets no gate.',
    },
    [...values.values()].some(hasBinaryPart) && {
      title: 'A part of its body is not shown',
      text: 'That part is not plain text. Approving sends it, whatever it says.',
    },
    [...values.values()].some(isCut) && {
      title: 'A long value is cut',
      text: 'A mark in it says how much is not shown. Approving sends the whole value.',
    },
    skill_id === null && {
      text:
        requires === 'write'
          ? 'Approving lets the agent write anything to this host, until someone withdraws it on the agent’s page.'
          : 'Approving opens this whole host to the agent, for its turn or for a day.',
    },
  ];
  return caveats.filter((caveat) => caveat !== false);
}

const LIKENESS = {
  same: 'The same request',
  same_amount: 'A like request for the same amount',
  like: 'A like request',
};
const RESULT = {
  sent: 'was just sent',
  unknown: 'was just sent, and its result is unknown',
  refused: 'was just refused by the API',
  declined: 'was just declined',
  approved: 'was just approved, and has not been sent yet',
  open: 'is also waiting',
};

export function similarInWords(similar: { likeness: keyof typeof LIKENESS; result: keyof typeof RESULT }): string {
  return `${LIKENESS[similar.likeness]} ${RESULT[similar.result]}`;
}

/** What to call the other party of a request, if it is new and if it is known. */
export function payeeWordsOf({ requires, amount_field }: Pick<Request, 'requires' | 'amount_field'>): [string, string] {
  if (requires === 'charge') return ['New customer', 'Charged before'];
  return amount_field ? ['New payee', 'Paid before'] : ['New recipient', 'Used before'];
}
