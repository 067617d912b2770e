/** Lists lines of activity under their hosts. A long list shows its first few until someone asks for the rest. */
import { type ReactNode, useState } from 'react';
import { Badge } from '../../components/badge.js';
import { Time } from '../../components/time.js';
import { Untrusted } from '../../components/untrusted.js';
import { changeOf, type Line, operationOf, requestsIn, resultOf, totalOf } from './words.js';

const FIRST_FEW = 5;

export interface HostsProps {
  lines: Line[];
  isByTime: boolean;
  /** Undefined for a person who can change nothing. */
  onChoose: ((line: Line) => void) | undefined;
}

export function Hosts({ lines, isByTime, onChoose }: HostsProps): ReactNode {
  const weightOf = (some: Line[]): number =>
    isByTime ? Math.max(...some.map(({ last_at }) => Date.parse(last_at))) : totalOf(some);
  // Among equals the oldest comes first, so that new lines move none of them.
  const byHost = new Map<string, Line[]>();
  for (const line of lines.toReversed()) byHost.set(line.host, [...(byHost.get(line.host) ?? []), line]);
  const hosts = [...byHost].toSorted(([, a], [, b]) => weightOf(b) - weightOf(a));
  return (
    <Few items={hosts} noun="hosts">
      {([host, own]) => (
        <Host
          key={host}
          host={host}
          lines={own.toSorted((a, b) => weightOf([b]) - weightOf([a]))}
          onChoose={onChoose}
        />
      )}
    </Few>
  );
}

function Host({ host, lines, onChoose }: Omit<HostsProps, 'isByTime'> & { host: string }): ReactNode {
  const toAllow = lines.find(({ offer }) => offer === 'allow_host');
  return (
    <li className="host">
      <div className="spread">
        <h4>
          <Untrusted text={host} />
        </h4>
        {toAllow && onChoose && (
          <button type="button" className="button small" aria-haspopup="dialog" onClick={() => onChoose(toAllow)}>
            Allow this host<span className="visually-hidden"> {host}</span>
          </button>
        )}
      </div>
      <Few items={lines} noun="lines">
        {(line) => (
          <Row key={[line.method, line.path, line.decision, line.code].join(' ')} line={line} onChoose={onChoose} />
        )}
      </Few>
    </li>
  );
}

function Row({ line, onChoose }: Pick<HostsProps, 'onChoose'> & { line: Line }): ReactNode {
  const [result, change] = [resultOf(line), changeOf(line)];
  return (
    <li className="line">
      <div>
        <code>
          <Untrusted text={operationOf(line)} />
        </code>
        <p className="muted small">
          {result && `${result}. `}
          {requestsIn([line])}, last on <Time at={line.last_at} />
        </p>
      </div>
      {change && <Badge tone={change[0]}>{change[1]}</Badge>}
      {line.offer === 'gate' && onChoose && (
        <button type="button" className="button small" aria-haspopup="dialog" onClick={() => onChoose(line)}>
          Gate<span className="visually-hidden"> {operationOf(line)}</span>
        </button>
      )}
    </li>
  );
}

function Few<Item>(props: { items: Item[]; noun: string; children: (item: Item) => ReactNode }): ReactNode {
  const { items, noun, children } = props;
  const [isWhole, setWhole] = useState(false);
  if (items.length === 0) return null;
  return (
    <>
      <ul>{(isWhole ? items : items.slice(0, FIRST_FEW)).map((item) => children(item))}</ul>
      {items.length > FIRST_FEW && (
        <p>
          <button type="button" className="link" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
            {isWhole ? `Show only ${FIRST_FEW} ${noun}` : `Show all ${items.length} ${noun}`}
          </button>
        </p>
      )}
    </>
  );
}
