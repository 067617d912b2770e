/** The page that lists, filters and exports records. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { withQuery } from '../api/client.js';
import { usePaged } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { useFilters } from '../components/filters.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Empty, Notice, Page } from '../components/page.js';
import { ByDay } from './by-day.js';
import { FilterBar, FILTERS } from './filters.js';
import { RecordTable } from './table.js';
import { type Recorded, TABS } from './words.js';

const FORMATS = { csv: 'CSV', jsonl: 'JSON Lines' };

export function Records(): ReactNode {
  const { workspace, can } = useMe();
  const [filters, setFilters] = useFilters(...FILTERS);
  const records = usePaged<Recorded>(withQuery('/v1/records', filters));
  const hasRows = (records.data?.length ?? 0) > 0;
  const isBackwards = filters.to !== '' && filters.to.slice(0, 10) < filters.from.slice(0, 10);

  const downloads = Object.entries(FORMATS).map(([format, name]) => (
    <a
      key={format}
      className="button small"
      href={withQuery('/v1/records/export', { ...filters, format, workspace: workspace.id })}
      download
    >
      Export {name}
    </a>
  ));
  const empty = Object.values(filters).some(Boolean) ? (
    <Empty title="No record matches">Widen the dates, or clear the filters.</Empty>
  ) : (
    <Empty title="Nothing has been let out yet">
      Each request that a person or a policy approves is written here before it is sent. Start with{' '}
      <Link to="/queue">the queue</Link>.
    </Empty>
  );
  return (
    <Page title="Record" tabs={TABS}>
      {can('read') && <FilterBar filters={filters} onChange={setFilters} />}
      {hasRows && <ByDay filters={filters} />}
      {isBackwards ? (
        <Notice tone="warning" role="alert" title="The last day is before the first">
          Change one of the dates.
        </Notice>
      ) : (
        <Loaded from={records}>
          {(rows) =>
            hasRows ? (
              <Card title="Requests let out" lead="Newest first. An export has every match." actions={downloads}>
                <RecordTable label="Records" rows={rows} />
                <More of={records} />
              </Card>
            ) : (
              empty
            )
          }
        </Loaded>
      )}
    </Page>
  );
}
