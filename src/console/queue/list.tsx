/** The queue's rows, in groups of like requests, with the checkboxes that select them. */
import type { ReactNode } from 'react';
import { actOf, capitalised, counted } from '../components/wording.js';
import { nameOf, Row } from './row.js';
import { type Item, KINDS, type Listing } from './words.js';

function groupKeyOf({ kind, agent_id, requires }: { kind: string; agent_id?: unknown; requires?: unknown }): string {
  return JSON.stringify([kind, agent_id ?? null, requires ?? null]);
}

/** Groups the approvals of one agent and act. A group stands where its first row would. */
export function inGroups(rows: Item[]): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const row of rows) {
    const key = groupKeyOf({ ...row.approval, kind: row.kind });
    groups.set(key, [...(groups.get(key) ?? []), row]);
  }
  return [...groups.values()];
}

export interface Selection {
  /** The rows that the user may answer. */
  selectable: Set<string>;
  selected: Set<string>;
  select: (ids: string[], isSelected: boolean) => void;
}

interface GroupProps extends Selection {
  rows: Item[];
  /** False if `rows` is the whole page, and not one group. */
  isGroup: boolean;
  latest: Listing;
  closed: Map<string, string>;
  liveOf: (row: Item) => Item;
  openId: string | undefined;
  /** The row that J opens while none is open. */
  firstId: string | undefined;
}

export function Group(props: GroupProps): ReactNode {
  const { rows, isGroup, latest, closed, liveOf, openId, firstId, selectable, selected, select } = props;
  const ids = rows.map(({ id }) => id).filter((id) => selectable.has(id));
  const { title, summary } = isGroup ? headingOf(rows[0]!, latest) : { title: 'This page', summary: '' };
  return (
    <section className="group" aria-label={title}>
      <header>
        <Box
          label={`Select all: ${title}`}
          isShown={ids.length > 0}
          isChecked={ids.every((id) => selected.has(id))}
          shortcut={rows.some(({ id }) => id === (openId ?? firstId)) ? 'Shift+X' : undefined}
          onChange={(isChecked) => select(ids, isChecked)}
        />
        <h2>{title}</h2>
        <span className="muted small">{summary}</span>
      </header>
      <ul className="items">
        {rows.map((item) => (
          <li key={item.id}>
            <Box
              label={`Select ${[nameOf(item), item.money?.display].join(' ').trim()}`}
              isShown={selectable.has(item.id)}
              isChecked={selected.has(item.id)}
              shortcut={item.id === openId ? 'X' : undefined}
              onChange={(isChecked) => select([item.id], isChecked)}
            />
            <Row
              item={item}
              live={liveOf(item)}
              now={latest.as_of}
              closed={closed.get(item.id)}
              isOpen={item.id === openId}
              shortcut={!openId && item.id === firstId ? 'J' : undefined}
            />
          </li>
        ))}
      </ul>
    </section>
  );
}

/** The count and the total are of the whole group, including its rows on other pages. */
function headingOf({ kind, approval }: Item, { groups }: Listing): { title: string; summary: ReactNode } {
  const key = groupKeyOf({ ...approval, kind });
  const { count = 0, money = [], without_money = 0 } = groups.find((group) => groupKeyOf(group) === key) ?? {};
  // The words are few, because a heading that grew would move the rows.
  const leftOut = money.length > 0 && without_money > 0 && `${counted(without_money, 'amount')} not counted`;
  const parts = [`${count.toLocaleString('en')} waiting`, ...money.map(({ display }) => display)];
  return {
    title: approval ? `${capitalised(actOf(approval))}, by ${approval.agent_id}` : KINDS[kind],
    summary: (
      <>
        {parts.join(' · ')}
        {leftOut && (
          <>
            <br />
            {leftOut}
          </>
        )}
      </>
    ),
  };
}

interface BoxProps {
  label: string;
  isShown: boolean;
  isChecked: boolean;
  shortcut: string | undefined;
  onChange: (isChecked: boolean) => void;
}

/** It keeps its space when there is nothing to select, so that the row beside it stays put. */
function Box({ label, isShown, isChecked, shortcut, onChange }: BoxProps): ReactNode {
  if (!isShown) return <span />;
  return (
    <label className="tick box">
      <input
        type="checkbox"
        aria-label={label}
        aria-keyshortcuts={shortcut}
        checked={isChecked}
        onChange={({ target }) => onChange(target.checked)}
      />
    </label>
  );
}
