/** What stands above and below the queue's rows, or in their place: the count, the pages, and why there are none. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { BadFilters, badFiltersIn } from '../components/bad-filters.js';
import { Badge } from '../components/badge.js';
import { Empty, Notice } from '../components/page.js';
import { NO_FILTERS, useQueueFilters } from './filters.js';
import type { SteadyList } from './steady-list.js';

export function Status({
  list: { latest, error, rows = [], isStale, arrived, refresh },
}: {
  list: SteadyList;
}): ReactNode {
  const waiting = latest?.groups.reduce((sum, group) => sum + group.waiting, 0) ?? 0;
  const count = [...new Set([latest?.total ?? 0, waiting])].map((each) => each.toLocaleString('en')).join(' of ');
  return (
    <div className="spread arrivals" role="status">
      {error ? (
        <Badge tone="bad">{rows.length > 0 ? 'Not connected: this list may be out of date' : 'Not loaded'}</Badge>
      ) : (
        <span className="muted">{latest && `${count} waiting, updating live`}</span>
      )}
      {isStale && (
        <button type="button" className={arrived > 0 ? 'button primary small' : 'button small'} onClick={refresh}>
          {arrived > 0 ? `Show ${arrived} new` : 'Refresh the list'}
        </button>
      )}
    </div>
  );
}

export function Nothing({ list: { latest, error } }: { list: SteadyList }): ReactNode {
  const [{ cursor }, change] = useQueueFilters();
  const showAll = (
    <button type="button" className="link" onClick={() => change({ ...NO_FILTERS, sort: '' })}>
      Show everything
    </button>
  );
  const badFilters = badFiltersIn(error);
  if (badFilters.length > 0) return <BadFilters names={badFilters}>Requests may be waiting.</BadFilters>;
  if (error) {
    return (
      <Notice tone="bad" role="alert" title="Requests may be waiting">
        {error.message} This page keeps trying.
      </Notice>
    );
  }
  if (!latest) return <p className="muted loading">Loading…</p>;
  if (cursor && latest.total > 0) return <Empty title="This page is done">The rest are on earlier pages.</Empty>;
  if (latest.groups.length > 0) return <Empty title="Nothing here matches">{showAll}</Empty>;
  return (
    <Empty title="Nothing is waiting">
      A request that needs approval appears here as soon as an agent makes one. To connect an agent, make it a key under{' '}
      <Link to="/agents">Agents and skills</Link>.
    </Empty>
  );
}

export function Pages({ next }: { next: string | null }): ReactNode {
  const [{ cursor }, change] = useQueueFilters();
  const go = (to: string, label: string): ReactNode => (
    <button
      type="button"
      className="button"
      onClick={() => {
        change({ cursor: to });
        scrollTo(0, 0);
      }}
    >
      {label}
    </button>
  );
  return (
    (cursor || next) && (
      <div className="row">
        {cursor && go('', 'First page')}
        {next && go(next, 'Next page')}
      </div>
    )
  );
}
