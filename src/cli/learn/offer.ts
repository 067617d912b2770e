/** Shows the draft from a learning run, and writes it if the person says yes. */
import { privatePlaceOf } from '../../config/egress.js';
import { type Draft, draftAllowingPrivate, draftFrom, isEmpty, writeDraft } from '../../config/learning/draft.js';
import { findConfiguration, loadSettings } from '../../config/load.js';
import type { GivenMoney } from '../../config/openapi/amounts.js';
import { splitPattern } from '../../engine/network/hosts.js';
import { isLoopback } from '../../sandbox/exits.js';
import { say } from '../../sandbox/say.js';
import { askLocally } from '../../server/local-socket.js';
import { reloadServer } from '../reload-server.js';
import { linesOf } from './show.js';
import { confirm, hasPerson } from './terminal.js';

export interface DraftFlags extends GivenMoney {
  config?: string | undefined;
  agent?: string | undefined;
  workspace?: string | undefined;
  yes?: boolean;
}

/** The command that shows this draft again. */
export function draftCommand({ config, agent, workspace }: DraftFlags): string {
  const flags = Object.entries({ config, agent, workspace }).filter(([, value]) => value !== undefined);
  return ['countersign draft', ...flags.map(([flag, value]) => `--${flag} ${value}`)].join(' ');
}

/** Returns false if there was a draft, and it was not written. `keyId` chooses a run other than the agent's latest. */
export async function offerDraft(flags: DraftFlags, keyId?: string): Promise<boolean> {
  const { config, agent, workspace } = flags;
  const dataDir = loadSettings(findConfiguration(config)).settings.data_dir;
  const learned = await askLocally({ dataDir, config }, { command: 'learned', agent, workspace, key_id: keyId });
  const draft = draftFrom(learned, flags);
  const again = `"${draftCommand(flags)}"`;

  if (!isEmpty(draft))
    console.error([`\nThe draft for the agent ${learned.agent_id}:\n`, ...linesOf(draft)].join('\n'));
  for (const note of draft.notes) say(note);
  if (learned.unanswered > 0)
    say(`questions still in the queue: ${learned.unanswered}. To include them, answer them and run ${again}.`);
  if (isEmpty(draft)) {
    say('there is nothing to add to the configuration.');
    return true;
  }
  if (Object.values(draft.files).some((text) => /--(units|currency)/.test(text)))
    say(`--units and --currency are flags of ${again}, which makes this draft again.`);
  if (await writeIfConfirmed(draft, flags)) return true;
  say(`nothing was written. ${again} shows this draft again${hasPerson() ? '' : ', and writes it if you add --yes'}.`);
  return false;
}

/**
 * Offers to let the proxy reach the loopback hosts that a run was refused. It is a question of its own, because the
 * agent chose these hosts and the setting applies to every agent.
 */
export async function offerLoopback(flags: DraftFlags, file: string, refused: string[]): Promise<void> {
  const hosts = refused.filter((host) => isLoopback(splitPattern(host).name));
  if (hosts.length === 0 || !hasPerson()) return;
  const draft = draftAllowingPrivate(file, [...new Set(hosts.map(privatePlaceOf))]);
  console.error(`\nThe agent was refused ${hosts.join(', ')}, on this machine. This would let it ask for them:\n`);
  console.error(linesOf(draft).join('\n'));
  if (await writeIfConfirmed(draft, flags)) say('run the agent with --learn again, and it will ask about them.');
}

async function writeIfConfirmed(draft: Draft, { yes, config }: DraftFlags): Promise<boolean> {
  if (!yes && !(hasPerson() && (await confirm('Write this, and reload the server?')))) return false;
  writeDraft(draft);
  say('written.');
  await reloadServer(config, console.error);
  return true;
}
