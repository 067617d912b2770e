/** Builds the message that shows an approval in Slack, and decides whether it may be answered there. */
import type { ActionsBlock, Button, SectionBlock } from '@slack/web-api';
import { isShownWhole } from '../../engine/request/marks.js';
import { rolesInWords } from '../approvals/approval-routes.js';
import { fieldsIn } from '../approvals/asked.js';
import { readApprovalDetail } from '../approvals/detail.js';
import type { Caller } from '../auth/callers.js';
import type { Context } from '../context.js';
import { linkTo } from '../notifications/messages.js';
import { escape, linkBlock, plainBlock, shortBlock, type SlackMessage } from '../notifications/slack-blocks.js';
import { OPERATOR } from '../storage/audited.js';
import { approvalTitle } from '../storage/queue-titles.js';
import { type Detail, factsOf, timeOf, visible } from './facts.js';
import { slackSettings } from './settings.js';

/**
 * Slack takes 50 blocks of 3,000 characters. It also refuses a message of more than about 12,000 in all, a limit that it
 * does not document. These leave room for the heading, the answers and the buttons.
 */
const FACTS = { blocks: 38, blockLength: 3000, bytes: 8000 };
const NOTES = 3;

/** Matches `[hidden]` and `[hidden card number ending 4242]`, which stand for all or part of a value. */
const SECRET_MASK = /\[hidden[\] ]/;

const LINK_ONLY = {
  whole_host: 'It opens a whole host, so it must be answered in Countersign.',
  high_risk: 'Its risk is high, so it must be answered in Countersign.',
  not_whole: 'It cannot be shown whole in Slack, so it must be answered in Countersign.',
};

export interface Shown {
  approval: Detail;
  message: SlackMessage;
  /** Why the message has only a link, as a sentence. Undefined if it shows the request. */
  linkOnly: string | undefined;
  /** The names of the warnings that a person must have seen before they approve. */
  alerts: string[];
}

export interface Subject {
  workspace: string;
  approval_id: string;
  /** Slack has refused a message with the whole request. */
  is_refused: boolean;
}

/** Returns nothing if any part of the request would be missing, cut or hidden. */
function wholeRequest(approval: Detail): { blocks: SectionBlock[]; alerts: string[] } | undefined {
  const { path, bound, undeclared } = approval;
  const texts = [path, bound.text, undeclared.text];
  if (texts.some((text) => text.length > FACTS.bytes || !isShownWhole(text) || SECRET_MASK.test(text)))
    return undefined;
  // The replacement character stands for bytes that are not text.
  if (texts.some((text) => text.includes('\uFFFD'))) return undefined;
  if ([bound, undeclared].some(({ text }) => fieldsIn(text).has('body:binary'))) return undefined;

  const lines = factsOf(approval);
  // Without `expand`, Slack folds a long block behind "see more".
  const blocks = lines.map(({ text }) => ({ ...plainBlock(text), expand: true }));
  const fits =
    blocks.length <= FACTS.blocks &&
    blocks.every(({ text }) => text!.text.length <= FACTS.blockLength) &&
    Buffer.byteLength(JSON.stringify(blocks)) <= FACTS.bytes;
  return fits ? { blocks, alerts: [...new Set(lines.flatMap(({ alert }) => alert ?? []))] } : undefined;
}

function headingOf({ status, grant, escalated_at }: Detail): string {
  if (status === 'open') return escalated_at ? 'An approval is still waiting' : 'An approval is waiting';
  if (grant === 'expired') return 'An approval ran out or was withdrawn';
  return { approved: 'Approved', declined: 'Declined', expired: 'An approval expired' }[status];
}

function grantInWords({ grant, extent, covers, can_withdraw }: Detail): string {
  if (grant === 'kept') return 'The agent may write to this host until someone withdraws that.';
  if (grant === 'expired') return 'It then ran out or was withdrawn.';
  const further = extent === 'unit' ? ` It also covers further requests for this ${covers}.` : '';
  if (grant === 'unused') return `The agent has not used it yet.${further}`;
  return `The agent has used it.${extent === 'call' || can_withdraw ? further : ' It has now ended or was withdrawn.'}`;
}

function requestersOf({ requested_by }: Detail): string[] {
  const people = requested_by.map(({ name, email }) => visible(name === null ? email : `${name} (${email})`));
  return people.length > 0 ? [`Requested by ${people.join(', ')}.`] : [];
}

function outcomeOf(approval: Detail): string {
  const { status, answered_by, answered_at, expires_at, escalated_at, asked_role_ids } = approval;
  if (status === 'open') {
    const escalated = escalated_at ? `It has been escalated, and is now for ${rolesInWords(asked_role_ids)}. ` : '';
    return `${escalated}It expires at ${timeOf(expires_at)}.`;
  }
  if (!answered_by || !answered_at) return 'It expired before it was decided, and nothing was sent.';
  const who = `${visible(answered_by.name)} at ${timeOf(answered_at)}`;
  return status === 'declined'
    ? `Declined by ${who}. Nothing was sent.`
    : `Approved by ${who}. ${grantInWords(approval)}`;
}

function progressOf(approval: Detail): string[] {
  const { status, answers, approvers_needed, approvers_so_far, approved_by } = approval;
  const yeses = approved_by.map(({ name }) => visible(name));
  const said = yeses.length > 0 ? ` Said yes: ${yeses.join(', ')}.` : '';
  const isCounting = approvers_needed > 1 || (status === 'open' && yeses.length > 0);
  const notes = answers.flatMap(({ by, note }) => (note ? `Note from ${visible(by.name)}: ${visible(note)}` : []));
  return [
    ...(isCounting ? [`Approvals: ${approvers_so_far} of ${approvers_needed}.${said}`] : []),
    outcomeOf(approval),
    ...notes.slice(-NOTES),
  ];
}

/** A click returns its button's value, which says what the message showed at that moment. */
function buttons({ id, money }: Detail, alerts: string[]): ActionsBlock {
  const button = (action_id: string, style: 'primary' | 'danger', text: string): Button => ({
    type: 'button',
    action_id,
    style,
    text: { type: 'plain_text', text, emoji: false },
    value: [id, ...alerts].join(' '),
  });
  const approve = money ? `Approve ${money.display}` : 'Approve';
  return { type: 'actions', elements: [button('decline', 'danger', 'Decline'), button('approve', 'primary', approve)] };
}

/** Reads the approval as it is now. */
export async function show({ database, publicUrl }: Context, subject: Subject): Promise<Shown> {
  const { workspace, approval_id, is_refused } = subject;
  // With this authority, `can_withdraw` says whether a grant still stands.
  const reader: Caller = { actor: OPERATOR, workspace, roleIds: [], authorities: ['approvals:answer'] };
  const approval = await readApprovalDetail(database, reader, approval_id);
  const isTooRisky = approval.risk === 'high' && !(await slackSettings(database, workspace)).allowsHighRisk;
  const bar = approval.skill_id === null ? 'whole_host' : isTooRisky ? 'high_risk' : undefined;
  const whole = bar || is_refused ? undefined : wholeRequest(approval);
  const linkOnly = whole ? undefined : LINK_ONLY[bar ?? 'not_whole'];

  const { money, status } = approval;
  const heading = `${headingOf(approval)} in ${workspace}${money ? ` (${money.display})` : ''}`;
  const url = linkTo(publicUrl(), { workspace, kind: 'approval', subject_id: approval_id });
  const blocks: SlackMessage['blocks'] = [
    { type: 'header', text: { type: 'plain_text', text: escape(heading).slice(0, 150), emoji: false } },
    shortBlock(`From ${visible(approvalTitle(approval, money))}`),
    ...requestersOf(approval).map(shortBlock),
    ...(whole?.blocks ?? []),
    { type: 'divider' },
    ...progressOf(approval).map(shortBlock),
    ...(status === 'open' ? [whole ? buttons(approval, whole.alerts) : plainBlock(linkOnly!)] : []),
    linkBlock(url, 'Open in Countersign'),
  ];
  return { approval, linkOnly, alerts: whole?.alerts ?? [], message: { text: escape(heading), blocks } };
}
