/** Answers the selected approvals together, after one confirmation that lists each and their total. */
import { type ReactNode, useState } from 'react';
import { api, withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import type { Page } from '../api/wire.js';
import { Badge, RiskBadge } from '../components/badge.js';
import { Confirmation } from '../components/confirm.js';
import { Dialog } from '../components/dialog.js';
import { TextArea } from '../components/fields.js';
import { Loaded } from '../components/loaded.js';
import { Notice } from '../components/page.js';
import { Untrusted } from '../components/untrusted.js';
import { actOf, capitalised, counted } from '../components/wording.js';
import { tallyOf } from './progress.js';
import { DecidingFields, Marks } from './row.js';
import {
  actIn,
  type AnsweredTogether,
  type Approval,
  type Decision,
  type Item,
  type Listing,
  stillNeeded,
} from './words.js';

interface BarProps {
  selected: Item[];
  onClear: () => void;
  onAnswered: (answered: AnsweredTogether, decision: Decision) => void;
}

export function SelectionBar({ selected, onClear, onAnswered }: BarProps): ReactNode {
  // The question is about the rows that were selected when it was asked, whatever the list does behind it.
  const [asked, setAsked] = useState<{ decision: Decision; items: Item[] }>();
  const mine = selected.filter(({ progress }) => progress?.can_answer);
  const ordinary = mine.filter(({ approval }) => approval?.approve_alone.length === 0);
  const [alone, theirs] = [mine.length - ordinary.length, selected.length - mine.length];
  const ask = (decision: Decision, items: Item[], className: string): ReactNode => (
    <button
      type="button"
      className={`button ${className}`}
      aria-haspopup="dialog"
      aria-keyshortcuts={decision === 'approve' ? 'Shift+A' : 'Shift+D'}
      disabled={items.length === 0}
      onClick={() => setAsked({ decision, items })}
    >
      {capitalised(decision)} {items.length}…
    </button>
  );
  return (
    <>
      {selected.length > 0 && (
        <section className="selection spread" aria-label="Selection">
          <div role="status">
            <strong>{selected.length} selected</strong>{' '}
            <button type="button" className="link" onClick={onClear}>
              Clear
            </button>
            {alone > 0 && (
              <p className="muted small">
                {alone} can be approved only by opening {alone > 1 ? 'each' : 'it'}
              </p>
            )}
            {theirs > 0 && <p className="muted small">{theirs} can be approved only by someone else</p>}
          </div>
          <div className="row">
            {ask('decline', selected, 'danger')}
            {ask('approve', ordinary, 'primary')}
          </div>
        </section>
      )}
      {asked && (
        <Together
          {...asked}
          onClose={() => setAsked(undefined)}
          onDone={(answered) => onAnswered(answered, asked.decision)}
        />
      )}
    </>
  );
}

interface TogetherProps {
  decision: Decision;
  items: Item[];
  onClose: () => void;
  onDone: (answered: AnsweredTogether) => void;
}

/** A row shows only the deciding fields. Before approving, this loads and shows every value that is approved. */
function Together({ decision, items, onClose, onDone }: TogetherProps): ReactNode {
  const [note, setNote] = useState('');
  const query = { id: items.map(({ id }) => id).join(), limit: items.length };
  const isApproval = decision === 'approve';
  const listing = useGet<Listing>(withQuery('/v1/queue', query), { fresh: true });
  const whole = useGet<Page<Approval>>(isApproval ? withQuery('/v1/approvals', query) : null, { fresh: true });
  const boundOf = new Map(whole.data?.items.map(({ id, bound }) => [id, bound]));
  const waiting = items.flatMap(({ id }) => listing.data?.items.find((item) => item.id === id) ?? []);

  if (!listing.data || waiting.length === 0 || (isApproval && !waiting.every(({ id }) => boundOf.has(id)))) {
    return (
      <Dialog title={`${capitalised(decision)} ${counted(items.length, 'request')}?`} onCancel={onClose}>
        <Loaded<unknown> from={listing.data && isApproval ? whole : listing}>
          {() => <p>These are no longer waiting.</p>}
        </Loaded>
        <div className="row">
          <button type="button" className="button" onClick={onClose}>
            Cancel
          </button>
        </div>
      </Dialog>
    );
  }

  const ids = waiting.map(({ id }) => id);
  const action = `${capitalised(decision)} ${counted(ids.length, 'request')}`;
  const totals = listing.data.totals
    .map(({ requires, money }) => `${money.display} (${actOf({ requires })})`)
    .join(', ');
  const unread = waiting.filter(({ approval }) => approval?.approve_alone.includes('no_amount')).length;
  const short = waiting.filter(({ progress }) => stillNeeded(progress!) > 1).length;
  const total = totals && (
    <p className="amount">
      In total: {totals}
      {unread > 0 && `, not counting ${counted(unread, 'unreadable amount')}`}
    </p>
  );
  return (
    <Confirmation
      title={`${action}?`}
      verb={action}
      tone={isApproval ? 'primary' : 'danger'}
      write={() => api.post<{ items: AnsweredTogether }>('/v1/approvals/answer', { ids, decision, note })}
      onDone={(answered) => onDone(answered.items)}
      onClose={onClose}
    >
      {total}
      {ids.length < items.length && (
        <Notice>{items.length - ids.length} that you selected are no longer waiting.</Notice>
      )}
      {isApproval && short > 0 && <Notice>After your yes, {short} of these will still need someone else.</Notice>}
      <ol className="ruled together" aria-label="The requests">
        {waiting.map((item) => {
          const facts = item.approval!;
          const bound = boundOf.get(item.id)?.filter(([field]) => !item.money || field !== facts.amount_field);
          return (
            <li key={item.id}>
              <div className="spread">
                <strong>{capitalised(actOf(actIn(item)))}</strong>
                {item.risk && <RiskBadge risk={item.risk} />}
              </div>
              <DecidingFields of={bound ? { ...facts, bound, left_out: [] } : facts} />
              <span className="muted small">
                <Untrusted text={`${item.detail}${facts.skill_id === null ? '' : facts.path}`} />
              </span>
              {item.progress!.approvers_needed > 1 && (
                <span>
                  <Badge>{tallyOf(item.progress!)}</Badge>
                </span>
              )}
              <Marks of={facts} />
            </li>
          );
        })}
      </ol>
      {ids.length > 3 && total}
      <TextArea
        name="note"
        label="Note for all of them (optional)"
        hint={!isApproval && 'The agents read it.'}
        rows={1}
        maxLength={2000}
        value={note}
        onChange={({ target }) => setNote(target.value)}
      />
    </Confirmation>
  );
}
