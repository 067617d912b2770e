/** The card that shows what an agent has done lately: its ungated writes, what was refused, and what else it reached. */
import { type ReactNode, useEffect, useId, useRef, useState } from 'react';
import { withQuery } from '../../api/client.js';
import { useAll } from '../../api/hooks.js';
import { useMe } from '../../api/session.js';
import { Input, Select } from '../../components/fields.js';
import { useFilters } from '../../components/filters.js';
import { Loaded } from '../../components/loaded.js';
import { Card, Empty, Notice } from '../../components/page.js';
import type { Agent } from '../words.js';
import { ChangeDialog } from './change-dialog.js';
import { Hosts, type HostsProps } from './hosts.js';
import { type Line, requestsIn } from './words.js';
import './activity.css';

const SECTIONS: [kind: Line['kind'], title: string, ifNone: string][] = [
  ['ungated_write', 'Writes with no gate', 'No write has passed without a gate.'],
  ['refused', 'Refused', 'Nothing has been refused.'],
  ['reached', 'Reads and approved requests', 'It has reached nothing else.'],
];

export function Activity({ agent }: { agent: Agent }): ReactNode {
  const loading = useAll<Line>(withQuery('/v1/activity', { agent_id: agent.id }), { live: true });
  const [{ q, sort }, change] = useFilters('q', 'sort');
  // The dialog is kept here, so that it stays open while the lines move.
  const [chosen, setChosen] = useState<Line>();
  const [saved, setSaved] = useState<Line>();
  const mayChoose = useMe().can('skills:write') || agent.source === 'operator';
  const words = q.toLowerCase().split(/\s+/);
  const isWanted = ({ method, host, path }: Line): boolean =>
    words.every((word) => `${method} ${host}${path}`.toLowerCase().includes(word));

  return (
    <Card
      title="Activity"
      lead="What it has done in the last 30 days. Ids in paths are replaced, and counts may miss some requests."
    >
      {saved && <Saved key={JSON.stringify(saved)} line={saved} />}
      <Loaded from={loading}>
        {(lines) =>
          lines.length === 0 ? (
            <Empty title="No requests yet">Run the agent. Its requests appear here within ten seconds.</Empty>
          ) : (
            <>
              <search className="columns">
                <Input
                  type="search"
                  name="q"
                  label="Find a host or a path"
                  autoComplete="off"
                  defaultValue={q}
                  onChange={({ target }) => change({ q: target.value })}
                />
                <Select
                  name="sort"
                  label="Order"
                  value={sort}
                  options={[
                    ['', 'Busiest first'],
                    ['recent', 'Most recent first'],
                  ]}
                  onChange={({ target }) => change({ sort: target.value })}
                />
              </search>
              {SECTIONS.map(([kind, title, ifNone]) => (
                <Section
                  key={kind}
                  title={title}
                  ifNone={q === '' ? ifNone : 'Nothing here matches.'}
                  lines={lines.filter((line) => line.kind === kind && isWanted(line))}
                  isByTime={sort === 'recent'}
                  onChoose={mayChoose ? setChosen : undefined}
                />
              ))}
              {!mayChoose && (
                <p className="muted small">
                  Someone who may edit agents and skills, such as an admin, can gate an operation or allow a host here.
                </p>
              )}
            </>
          )
        }
      </Loaded>
      {chosen && <ChangeDialog line={chosen} onClose={() => setChosen(undefined)} onDone={() => setSaved(chosen)} />}
    </Card>
  );
}

function Section({ title, ifNone, lines, ...rest }: HostsProps & { title: string; ifNone: string }): ReactNode {
  const id = useId();
  const folded = lines.filter(({ host }) => host === '*');
  return (
    <section className="activity stack tight" aria-labelledby={id}>
      <div className="spread">
        <h3 id={id}>{title}</h3>
        {lines.length > 0 && <span className="muted">{requestsIn(lines)}</span>}
      </div>
      {lines.length === 0 && <p className="muted">{ifNone}</p>}
      {folded.length > 0 && (
        <Notice tone="warning">
          It used more hosts and paths than can be kept, so the list leaves out {requestsIn(folded)}.
        </Notice>
      )}
      <Hosts lines={lines.filter(({ host }) => host !== '*')} {...rest} />
    </section>
  );
}

/** It takes the focus, because the button that had it has gone. */
function Saved({ line }: { line: Line }): ReactNode {
  const notice = useRef<HTMLDivElement>(null);
  useEffect(() => notice.current?.focus(), []);
  return (
    <div ref={notice} tabIndex={-1}>
      <Notice tone="good" role="status">
        {line.offer === 'gate' ? 'The operation now has a gate.' : 'The host is now allowed.'}
      </Notice>
    </div>
  );
}
