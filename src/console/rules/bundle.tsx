/** The "Spend rules" page: one bundle's rules and exchange rates, and the list of versions. */
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { withQuery } from '../api/client.js';
import { usePaged } from '../api/hooks.js';
import { useMe } from '../api/session.js';
import { Badge } from '../components/badge.js';
import { useFilters } from '../components/filters.js';
import { Loaded, More } from '../components/loaded.js';
import { Card, Empty, Notice, Page } from '../components/page.js';
import { Table } from '../components/table.js';
import { Time } from '../components/time.js';
import { Untrusted } from '../components/untrusted.js';
import { ReadOnly } from './read-only.js';
import { RuleWords } from './rule-words.js';
import { type Bundle, useBundle, useSettings } from './views.js';
import { TABS } from './words.js';

export function BundlePage(): ReactNode {
  const settings = useSettings();
  const [{ version }] = useFilters('version');
  const shown = version || (settings.data?.active_version ?? null);
  const bundle = useBundle(shown);
  const canEdit = useMe().canDelegate && settings.data?.from_file === false;
  const isActive = shown === settings.data?.active_version;
  const edit = canEdit && (
    <Link className="button primary" to={withQuery('/rules/edit', { from: isActive ? null : shown })}>
      {shown === null ? 'Write the first rules' : isActive ? 'Edit rules' : 'Start from this version'}
    </Link>
  );
  return (
    <Page title="Spend rules" tabs={TABS} actions={edit}>
      <Loaded from={settings}>
        {(loaded) => (
          <>
            <ReadOnly settings={loaded} />
            {shown === null ? (
              <Empty title="No rules yet">
                Rules cap amounts, block merchants and countries, ask for receipts and catch split payments. Until some
                are published, they hold nothing back.
              </Empty>
            ) : (
              <Loaded from={bundle}>{(each) => <Contents bundle={each} active={loaded.active_version} />}</Loaded>
            )}
            {loaded.active_version !== null && <Versions key={loaded.active_version} active={loaded.active_version} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Contents({ bundle, active }: { bundle: Bundle; active: string | null }): ReactNode {
  const { version, rules, usd_per_unit, published_at, published_by } = bundle;

  const lead = (
    <>
      Published by <Untrusted text={published_by.name} />, <Time at={published_at} />
    </>
  );
  return (
    <>
      {version !== active && (
        <Notice tone="warning" title="This version is not in force">
          Payments are now judged by <Link to="/rules">version {active}</Link>.
        </Notice>
      )}
      <Card
        title={`Version ${version}`}
        lead={lead}
        actions={version === active && <Badge tone="good">In force</Badge>}
      >
        {rules.length === 0 ? (
          <p>It has no rules, so it holds nothing back.</p>
        ) : (
          <>
            <ul className="ruled">
              {rules.map((rule) => (
                <li key={rule.id}>
                  <RuleWords rule={rule} />
                </li>
              ))}
            </ul>
            <p className="muted small">
              Every rule is tried, and the strongest decides. An agent's payment is refused if it is denied, and waits
              for a person if it is flagged. A card payment or a bill has already been made, so it goes to the queue.
            </p>
          </>
        )}
      </Card>
      {rules.length > 0 && (
        <Card
          title="Exchange rates"
          lead="US dollars for one unit. A payment in any other currency fires each rule that needs its amount."
        >
          <dl className="rule-rates">
            {Object.entries({ USD: '1', ...usd_per_unit }).map(([currency, rate]) => (
              <div key={currency}>
                <dt className="muted small">{currency}</dt>
                <dd className="amount">{rate}</dd>
              </div>
            ))}
          </dl>
        </Card>
      )}
    </>
  );
}

function Versions({ active }: { active: string }): ReactNode {
  const bundles = usePaged<Bundle>('/v1/rule-bundles?limit=10');
  return (
    <Card title="Versions" lead="A published version never changes, so any decision can be replayed.">
      <Loaded from={bundles}>
        {(rows) => (
          <Table
            label="Versions"
            rows={rows}
            keyOf={({ version }) => version}
            figures={['Rules']}
            columns={{
              Version: ({ version }) => (
                <span className="row">
                  <Link to={withQuery('/rules', { version })}>{version}</Link>
                  {version === active && <Badge tone="good">In force</Badge>}
                </span>
              ),
              Published: ({ published_at }) => <Time at={published_at} />,
              By: ({ published_by }) => <Untrusted text={published_by.name} />,
              Rules: ({ rules }) => rules.length,
            }}
          />
        )}
      </Loaded>
      <More of={bundles} />
    </Card>
  );
}
