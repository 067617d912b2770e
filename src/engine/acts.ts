/** Puts a gate's act, which its skill names under `requires`, into a sentence. */
import type { Gate } from './gate.js';
import type { Money } from './money.js';

/** The skill that asks about a learning run's writes where no other skill does. No real skill can have this name. */
export const LEARNING_SKILL = '(learning)';

const NOUN =
  /^(broadcast|call|capture|charge|comment|commit|credit|deposit|email|invite|invoice|merge|message|order|payment|payout|purchase|push|refund|release|review|transfer|withdrawal)$/;

/** Most acts are only verbs, such as `administer` or `send-email`. */
export function isNoun(act: string): boolean {
  return NOUN.test(act);
}

/** A request that needs approval. */
export interface Asked extends Pick<Gate, 'requires' | 'skill_id'> {
  host: string;
  money: Pick<Money, 'display'> | null | undefined;
}

/** What to call one request of an act: "charge of £12.00", or "request to send email". */
function nameOf({ requires, money }: Asked): string {
  if (isNoun(requires)) return money ? `${requires} of ${money.display}` : requires;
  return `request to ${requires.replaceAll(/[-_]/g, ' ')}${money ? ` for ${money.display}` : ''}`;
}

/** Describes a request that no skill has a gate for, and so has no act of its own. */
function withoutAct({ requires, skill_id, host }: Asked): string | undefined {
  if (skill_id === null) return `${requires === 'write' ? 'writing to' : 'reaching'} ${host}`;
  if (skill_id === LEARNING_SKILL) return `a write to ${host}`;
  return requires === 'unlisted' ? `a write to ${host} that the skill ${skill_id} does not list` : undefined;
}

/** The subject of a sentence such as "this charge of £12.00 needs approval". */
export function requestInWords(asked: Asked): string {
  return withoutAct(asked) ?? `this ${nameOf(asked)}`;
}

/** For a reader who does not know where the request goes: "charge of £12.00 at api.example.com". */
export function requestAtHost(asked: Asked, article = ''): string {
  return withoutAct(asked) ?? `${article}${nameOf(asked)} at ${asked.host}`;
}
