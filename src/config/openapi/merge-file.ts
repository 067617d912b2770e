/** Merges a newer suggestion into one skill file, and keeps a person's edit wherever the two conflict. */
import { isDeepStrictEqual as same } from 'node:util';
import { fold } from '../../engine/fold.js';
import { exceeds, type Risk } from '../../engine/risk.js';
import { declarationSchema } from '../skills/declaration.js';
import { plainErrors } from '../value-schemas.js';
import { closePage, type OpenPage, openPage, operationPage, proseOf, setIn } from './skill-files.js';
import type { SuggestedHead, Suggestion } from './suggest.js';

export interface Merged {
  text: string;
  /** Describes which of the document's changes were applied, and which were not. */
  details: string[];
}

type Keys = Record<string, unknown>;

const LISTS = ['binds', 'free', 'numbers', 'echoes', 'hosts', 'allow'];

export function mergeHead(text: string, was: SuggestedHead, now: SuggestedHead): Merged {
  const page = openPage(text);
  const details = mergeKeys(page, [], { ...was }, { ...now });
  return { text: details.length > 0 ? closePage(page) : text, details };
}

export function mergeOperation(text: string, was: Suggestion, now: Suggestion, skillFree: string[]): Merged {
  if (same([was.approval, was.isGated, proseOf(was)], [now.approval, now.isGated, proseOf(now)])) {
    return { text, details: [] };
  }
  const page = openPage(text);
  const details = mergeGate(page, was, now);
  if (proseOf(was) !== proseOf(now)) {
    const isEdited = page.prose !== proseOf(was);
    if (!isEdited) page.prose = proseOf(now);
    details.push(isEdited ? 'kept your prose, though the description has changed' : 'the description has changed');
  }

  const { approval } = page.yaml.toJS() as Keys;
  const fault = approval
    ? declarationSchema(skillFree).safeParse(approval, { error: plainErrors }).error?.issues[0]
    : undefined;
  if (fault)
    return { text, details: [`kept as it was, since the new suggestion does not fit your edits: ${fault.message}`] };

  // If nobody has edited the file, regenerate it so that it also gets the new notes.
  const isUntouched = text === operationPage(was) && same(approval, now.isGated ? now.approval : undefined);
  return { text: isUntouched ? operationPage(now) : closePage(page), details };
}

function mergeGate(page: OpenPage, was: Suggestion, now: Suggestion): string[] {
  if (page.yaml.has('approval')) return mergeKeys(page, ['approval'], was.approval, now.approval);
  if (!now.isGated) return [];
  if (was.isGated) return same(was.approval, now.approval) ? [] : ['kept without a gate, though it has changed'];
  setIn(page, ['approval'], now.approval);
  setIn(page, ['operation'], undefined);
  return ['it now has a gate'];
}

function mergeKeys(page: OpenPage, path: string[], was: Keys, now: Keys): string[] {
  const mine = path.reduce((keys, key) => keys[key] as Keys, page.yaml.toJS() as Keys);
  const changed = [...new Set([...Object.keys(was), ...Object.keys(now)])].filter((key) => !same(was[key], now[key]));
  // Bands are in the amount's units, so if a person edited either one, update neither.
  const isEdited = (key: string): boolean =>
    (['amount', 'bands'].includes(key) ? ['amount', 'bands'] : [key]).some((each) => !same(mine[each], was[each]));

  return changed.flatMap((key) => {
    if (same(mine[key], now[key])) return [];
    if (LISTS.includes(key)) return mergeList(page, [...path, key], { mine, was, now });
    if (isEdited(key) || loosens(key, mine[key], now[key])) {
      return `kept ${key}: ${shown(mine[key])}, where the document now suggests ${shown(now[key])}`;
    }
    setIn(page, [...path, key], now[key]);
    return `${key}: ${shown(was[key])} → ${shown(now[key])}`;
  });
}

/** Whether the new value is less strict. A person confirmed the current value, even if they did not type it. */
function loosens(key: string, mine: unknown, now: unknown): boolean {
  if (key === 'safe_methods') return now === undefined;
  return key === 'auto' ? mine === 'never' : key === 'risk' && exceeds(mine as Risk, now as Risk);
}

function mergeList(page: OpenPage, path: string[], sides: Record<'mine' | 'was' | 'now', Keys>): string[] {
  const key = path.at(-1) ?? '';
  const listIn = (keys: Keys, name = key): string[] => (keys[name] ?? []) as string[];
  const [mine, was, now] = [listIn(sides.mine), listIn(sides.was), listIn(sides.now)];
  // If a person has moved a field between `binds` and `free`, leave it there.
  const other = { binds: 'free', free: 'binds' }[key] ?? key;
  const placed = listIn(sides.mine, other).filter((name) => !listIn(sides.was, other).includes(name));
  const isNew = (name: string): boolean =>
    ![...was, ...mine, ...placed].some((each) => typeof each === 'string' && fold(each) === fold(name));

  const [added, dropped] = [now.filter(isNew), mine.filter((name) => was.includes(name) && !now.includes(name))];
  if (added.length + dropped.length === 0) return [];
  setIn(page, path, [...mine.filter((name) => !dropped.includes(name)), ...added]);
  return [
    ...(added.length > 0 ? [`${key} gains ${added.join(', ')}`] : []),
    ...(dropped.length > 0 ? [`${key} loses ${dropped.join(', ')}`] : []),
  ];
}

function shown(value: unknown): string {
  return typeof value === 'string' ? value : value === undefined ? 'none' : JSON.stringify(value);
}
