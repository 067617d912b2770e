/** Says what an agent has sent today, act by act. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { dailyView } from '../../control/records/daily.js';
import { withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import type { View } from '../api/wire.js';
import { RESULTS } from './outcome.js';
import { actOf, capitalised, counted } from './wording.js';

/**
 * The value for a label such as "Sent today (UTC)". It includes requests whose result is unknown, marked as such,
 * because their money may have moved.
 */
export function SpentToday({ agentId }: { agentId: string }): ReactNode {
  const canRead = useMe().can('read');
  const path = canRead ? withQuery('/v1/records/daily', { agent_id: agentId, days: 1 }) : null;
  const { data, error } = useGet<View<typeof dailyView>>(path);
  const today = data?.items[0];
  if (!canRead) return <span className="muted">Your role cannot read the record</span>;
  if (!today) return <span className="muted">{error ? 'Could not be loaded' : 'Loading…'}</span>;

  const acts = today.acts.filter(({ result }) => result === 'sent' || result === 'unknown');
  if (acts.length === 0) return `Nothing by ${agentId}`;
  return acts.map(({ requires, result, count, money }) => (
    <div key={`${requires} ${result} ${money?.currency}`}>
      <Link to={withQuery('/record', { agent_id: agentId, requires, result, from: today.day, to: today.day })}>
        {capitalised(actOf({ requires }))}: {money && `${money.display} in `}
        {counted(count, 'request')}
        {result !== 'sent' && `, ${RESULTS[result].word.toLowerCase()}`}
      </Link>
    </div>
  ));
}
