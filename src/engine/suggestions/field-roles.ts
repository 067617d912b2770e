/** Guesses from a field's name and its skill what the field is for, which decides how readily it goes untested. */
import { payeeFieldsOf } from '../deciding-fields.js';
import type { Gate } from '../gate.js';
import { wordsOf } from '../labels.js';
import { isRiskyFlag } from '../policies/flags.js';

const endingIn = (words: string): RegExp => new RegExp(`(^| )(${words})( (id|name|url|key))?$`);

const PROSE = endingIn('text|body|subject|title|message|description|html|content|comment|note|memo|summary');
const PATH = endingIn('branch|ref|head|base|tag|path|file|folder|key|table');
const PLACE = endingIn(
  'channel|room|owner|org|repo|repository|project|service|app|team|tenant|environment|region|database|namespace|cluster|bucket|queue|topic|url|host|domain|account',
);

const nameOf = (field: string): string => wordsOf(field).join(' ');

/** Text that the agent writes for people to read. Repeating it a few times does not make it a fixed value. */
export function isProse(field: string): boolean {
  return PROSE.test(nameOf(field)) && !/ (id|url|key)$/.test(nameOf(field));
}

/** A name that people build from parts, such as a branch or a file. */
export function isPath(field: string): boolean {
  return PATH.test(nameOf(field));
}

/** Says where a request's effect lands: who is paid or written to, or in which place. New customers are routine. */
export function isDestination(gate: Gate, field: string): boolean {
  return (payeeFieldsOf(gate).includes(field) && !/customer/i.test(field)) || PLACE.test(nameOf(field));
}

/** A request that has such a field goes to a person unless its policy tests the field. */
export function mustBeTested(gate: Gate, field: string): boolean {
  return !!gate.must_test?.includes(field) || isRiskyFlag(gate, field);
}
