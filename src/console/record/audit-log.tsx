/** The audit log page. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { entryView } from '../../control/workspace/audit-log.js';
import { withQuery } from '../api/client.js';
import { usePaged } from '../api/hooks.js';
import type { Fields, View } from '../api/wire.js';
import { Badge } from '../components/badge.js';
import { optionsWith, Select } from '../components/fields.js';
import { useFilters } from '../components/filters.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Empty, Page } from '../components/page.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { Values } from '../components/values.js';
import { capitalised } from '../components/wording.js';
import { TABS } from './words.js';

type Entry = View<typeof entryView>;

/** Keyed by the first part of an action's name. Each has a label, and the path under which its subjects have pages. */
const KINDS: Record<string, [label: string, pages?: string]> = {
  policy: ['Policies', '/policies'],
  proposal: ['Proposals', '/proposals'],
  bands: ['Bands'],
  route: ['Who answers high risk'],
  settings: ['The ceiling'],
  record: ['Disputes', '/record'],
  rules: ['Spend rules'],
  event: ['Reviews of events', '/decisions'],
  agent: ['Agents'],
  agent_key: ['Agent keys'],
  skill: ['Skills'],
  person: ['People'],
  grant: ['Ended grants', '/approvals'],
  role: ['Roles'],
  key: ['API keys'],
  configuration: ["The operator's files"],
};

export function AuditLog(): ReactNode {
  const [filters, setFilters] = useFilters('action', 'subject_id');
  const entries = usePaged<Entry>(withQuery('/v1/audit-log', filters));
  const kinds = Object.entries(KINDS).map(([kind, [label]]) => [kind, label] as const);
  const choice = (
    <Select
      name="action"
      label="Show"
      value={filters.action}
      options={optionsWith(filters.action, [['', 'All changes'], ...kinds], filters.action)}
      onChange={({ target }) => setFilters({ action: target.value })}
    />
  );
  return (
    <Page title="Record" tabs={TABS}>
      <Card title="Audit log" lead="Who changed what, newest first. No entry can be edited." actions={choice}>
        {filters.subject_id && (
          <p className="spread">
            <span>
              Only changes to <Untrusted text={filters.subject_id} />
            </span>
            <button type="button" className="link" onClick={() => setFilters({ subject_id: '' })}>
              Show the rest
            </button>
          </p>
        )}
        <Loaded from={entries}>
          {(rows) =>
            rows.length === 0 ? (
              <Empty title="No such changes">Choose another kind, or all changes.</Empty>
            ) : (
              <div className="audit">
                <Table
                  label="Changes"
                  rows={rows}
                  keyOf={({ id }) => id}
                  columns={{
                    Change: (entry) => <Change entry={entry} />,
                    By: ({ by }) => (
                      <>
                        <Untrusted text={by.name} /> {by.kind === 'key' && <Badge>API key</Badge>}
                        <div className="muted small">{by.email && <Untrusted text={by.email} />}</div>
                      </>
                    ),
                    When: ({ at }) => <Time at={at} />,
                  }}
                />
              </div>
            )
          }
        </Loaded>
        <More of={entries} />
      </Card>
    </Page>
  );
}

/** Flattens an object to one value per path, so that a policy's terms appear as a list and not as raw JSON. */
function flattened(value: unknown, path = ''): Fields {
  const members = typeof value === 'object' && value !== null && !Array.isArray(value) ? Object.entries(value) : [];
  if (members.length === 0) return [[path || 'detail', JSON.stringify(value)]];
  return members.flatMap(([name, member]) => flattened(member, path ? `${path}.${name}` : name));
}

function Change({ entry: { action, subject_id, detail } }: { entry: Entry }): ReactNode {
  const [, pages] = KINDS[action.split('.')[0]!] ?? [];
  const { email, name } = (detail ?? {}) as { email?: string; name?: string };
  return (
    <details>
      <summary>
        {capitalised(action.replaceAll(/[._]/g, ' '))}{' '}
        <span className="muted small">
          <Untrusted text={email ?? name ?? subject_id} />
        </span>
      </summary>
      <Values bound={flattened(detail)} />
      <p className="row small">
        {pages && <Link to={`${pages}/${encodeURIComponent(subject_id)}`}>Open it</Link>}
        <Link to={withQuery('/audit-log', { subject_id })}>All changes to it</Link>
      </p>
    </details>
  );
}
