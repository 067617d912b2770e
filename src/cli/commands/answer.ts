/** The `approve`, `decline` and `withdraw` commands, which answer an approval as the person who is signed in. */
import { reveal } from '../../engine/hidden-characters.js';
import { money } from '../../engine/money.js';
import { readAmount } from '../../engine/typed-amount.js';
import { type ClientFlags, connectAsPerson } from '../api/client.js';
import { CommandError, print, type Result, wrapped } from '../api/output.js';
import { type Approval, inWords, linesOf } from '../approvals/show.js';
import { confirm, hasPerson, takeTerminalBack } from '../learn/terminal.js';

export interface AnswerFlags extends ClientFlags {
  note?: string;
  unit?: boolean;
  upTo?: string;
  yes?: boolean;
}

type Decision = 'approve' | 'decline';

/** The part of an answer that asks for a unit grant, and its meaning in words. */
interface UnitGrant {
  body: { extent: 'unit'; up_to: number | undefined };
  words: string;
}

const UNIT_TERMS = "Ten requests at most, this one included, to the same address, until the agent's turn ends.";

const CANNOT = {
  not_asked: 'You cannot answer this.',
  requester: 'You requested this, so someone else must approve it.',
  already_approved: 'You have already approved this.',
};

export async function answer(decision: Decision, id: string, flags: AnswerFlags): Promise<Result> {
  const path = pathOf(id);
  const client = await connectAsPerson(flags);
  const approval = await client.call<Approval>('GET', path);
  const unit = flags.unit || flags.upTo !== undefined ? unitGrant(approval, flags.upTo) : undefined;

  // An agent may have had this terminal, and left it hiding or overwriting what comes next.
  if (hasPerson()) takeTerminalBack();
  const show = (lines: string[]): void => print(process.stderr, wrapped(process.stderr, lines));
  show(linesOf(approval));
  requireAnswerable(approval, decision);
  const what = inWords(approval) + (unit?.words ?? '');
  if (decision === 'approve' && approval.covers !== null) {
    const limit = approval.money ? ', or --up-to AMOUNT' : '';
    const offer = `To also approve further requests for this ${approval.covers}, add --unit${limit}.`;
    show([unit ? UNIT_TERMS : offer]);
  }
  if (!flags.yes) await requireYes(`${decision === 'approve' ? 'Approve' : 'Decline'} ${what}, as ${client.email}?`);

  const answered = await client.call<Approval>('POST', `${path}/answer`, { decision, note: flags.note, ...unit?.body });
  return { json: answered, lines: [outcomeOf(answered)] };
}

/** It asks nothing, because withdrawing can only stop a request. */
export async function withdraw(id: string, flags: ClientFlags): Promise<Result> {
  const path = `${pathOf(id)}/withdraw`;
  const approval = await (await connectAsPerson(flags)).call<Approval>('POST', path);
  return { json: approval, lines: [`Withdrew the approval of ${inWords(approval)}.`] };
}

function pathOf(id: string): string {
  if (/^\w{1,64}$/.test(id)) return `/v1/approvals/${id}`;
  throw new CommandError(
    'invalid_request',
    `${JSON.stringify(id)} is not an approval's id. "countersign queue" lists them.`,
  );
}

function unitGrant({ covers, money: asked }: Approval, upTo: string | undefined): UnitGrant {
  if (covers === null)
    throw new CommandError('invalid_request', 'This approval offers no unit grant, so leave out --unit and --up-to.');
  const invalid = (cause: string): Error => new CommandError('invalid_request', `--up-to ${cause}.`);
  if (!asked) {
    if (upTo !== undefined) throw invalid('needs an amount to raise, and this request has none that could be read');
    return { body: { extent: 'unit', up_to: undefined }, words: unitInWords(covers, null) };
  }
  const up_to = upTo === undefined ? undefined : readAmount(upTo, asked.minor_units, asked.currency, invalid);
  const limit = up_to === undefined ? asked : money(up_to, asked.currency, asked.minor_units);
  return { body: { extent: 'unit', up_to }, words: unitInWords(covers, limit) };
}

function unitInWords(covers: string | null, limit: { display: string } | null): string {
  return `, and further requests for this ${covers}${limit ? `, each up to ${limit.display}` : ''}`;
}

/** Control checks this again. Checking first spares the person a question that could have no effect. */
function requireAnswerable(approval: Approval, decision: Decision): void {
  const { status, answered_by, cannot_answer_because: bar, can_decline, asked_role_ids, answerers } = approval;
  if (status !== 'open') {
    const how = answered_by ? `was already ${status} by ${answered_by.name}` : 'has expired';
    throw new CommandError('conflict', reveal(`This approval ${how}.`));
  }
  if (bar === null || (decision === 'decline' && can_decline)) return;
  const who = answerers.join(', ') || 'nobody who could approve it holds such a role yet';
  const message = `${CANNOT[bar]} It waits for ${asked_role_ids.join(' or ')}: ${who}.`;
  throw new CommandError(bar === 'already_approved' ? 'conflict' : 'forbidden', reveal(message));
}

async function requireYes(question: string): Promise<void> {
  if (!hasPerson())
    throw new CommandError(
      'not_confirmed',
      'Nothing was answered: there is no terminal to ask on. Add --yes to answer without one.',
    );
  if (!(await confirm(reveal(question)))) throw new CommandError('not_confirmed', 'Nothing was answered.');
}

/** It reads control's response, because a grant that several people give is only as wide as the narrowest yes. */
function outcomeOf(answered: Approval): string {
  const { status, extent, covers, up_to, approvers_needed, approvers_so_far } = answered;
  const what = inWords(answered);
  if (status === 'declined') return `Declined ${what}. Nothing was sent.`;
  if (status === 'open') {
    const left = approvers_needed - approvers_so_far;
    const others = left === 1 ? 'another person' : `${left} more people`;
    return `Your yes is recorded, but nothing is sent yet: ${others} must also approve ${what}.`;
  }
  if (status === 'expired') return `Nothing was sent: the approval of ${what} has expired.`;
  if (extent === 'host') return `Approved ${what}.`;
  const further = extent === 'unit' ? unitInWords(covers, up_to) : '';
  return `Approved ${what}${further}. It goes out if the agent is waiting, or sends it again within the hour.`;
}
