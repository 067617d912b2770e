/** Says what differs between two versions of the operator's settings for a workspace. */
import { isDeepStrictEqual } from 'node:util';
import { allOf } from '../../engine/policies/words.js';
import { tighter } from '../../engine/risk.js';
import type { OperatorSettingsForWorkspace as Settings } from '../storage/catalog.js';

/** A workspace's own value for a setting is given beside the one for all workspaces. */
const PARTS: Record<string, (settings: Settings) => unknown> = {
  'the approval of new hosts': (s) => [s.approve_new_hosts, s.workspace?.approve_new_hosts],
  'the length of a turn': (s) => s.roll_after_ms,
  'the limit on open approvals': (s) => s.open_approvals_per_agent,
  'the credentials that the proxy adds': (s) => s.credentials,
  'single sign-on': (s) => [s.sso_issuer, s.workspace?.sso_groups],
  'the file of spend rules': (s) => s.workspace?.rule_bundle,
  'the notification channels': (s) => s.workspace?.notifications,
  'whether high risk may be answered in Slack': (s) => s.workspace?.slack_high_risk,
};

/** For example, "the roles admin and auditor". */
export const some = (noun: string, items: string[]): string =>
  items.length === 0 ? `no ${noun}s` : `the ${noun}${items.length === 1 ? '' : 's'} ${allOf(items)}`;

function changesTo(noun: string, before: Record<string, unknown> = {}, after: Record<string, unknown> = {}): string[] {
  const different = Object.keys({ ...before, ...after }).filter(
    (name) => !isDeepStrictEqual(before[name], after[name]),
  );
  const verbOf = (name: string): string =>
    Object.hasOwn(before, name) ? (Object.hasOwn(after, name) ? 'changed' : 'removed') : 'added';
  return [...new Set(different.map(verbOf))].map(
    (verb) =>
      `${verb} ${some(
        noun,
        different.filter((name) => verbOf(name) === verb),
      )}`,
  );
}

const ceilingIn = (s: Settings): string => tighter(s.auto_approve_max_risk, s.workspace?.auto_approve_max_risk ?? null);

/** Returns phrases such as "added the agent billing". `before` is null the first time that the files are loaded. */
export function configurationChanges(before: Settings | null, after: Settings): string[] {
  if (after.workspace === null) return ['removed this workspace'];
  const ceiling = `set the highest risk that policies may approve to ${ceilingIn(after)}`;
  return [
    ...changesTo('agent', before?.workspace?.agents, after.workspace.agents),
    ...changesTo('skill', before?.skills, after.skills),
    ...(before && ceilingIn(before) === ceilingIn(after) ? [] : [ceiling]),
    ...Object.entries(PARTS).flatMap(([part, read]) =>
      before && !isDeepStrictEqual(read(before), read(after)) ? `changed ${part}` : [],
    ),
  ];
}
