/**
 * Holds the agents that `run --learn` named before the configuration had them. Such an agent has no hosts and no skills,
 * and lasts until the file declares it or the server stops.
 */
import { SetupError } from '../config/errors.js';
import type { Configuration } from '../config/load.js';
import { name } from '../config/value-schemas.js';

export class NewAgents {
  #agents: { workspace: string; id: string }[] = [];

  add({ settings }: Configuration, id: string, given: string | undefined): void {
    const fault = name.safeParse(id).error?.issues[0]?.message;
    if (fault) throw new SetupError(`--agent ${fault}.`);
    const names = Object.keys(settings.workspaces);
    const workspace = given ?? (names.length === 1 ? names[0] : undefined);
    if (workspace === undefined || !names.includes(workspace))
      throw new SetupError(`Choose a workspace for the new agent "${id}" with --workspace: ${names.join(', ')}.`);
    this.#agents.push({ workspace, id });
  }

  /** Forgets each agent that the file now declares, so that removing it from the file later removes it for good. */
  addedTo(configuration: Configuration): Configuration {
    const workspaces = { ...configuration.settings.workspaces };
    this.#agents = this.#agents.filter(
      ({ workspace, id }) => workspaces[workspace] && !Object.hasOwn(workspaces[workspace].agents, id),
    );
    for (const { workspace, id } of this.#agents) {
      const own = workspaces[workspace]!;
      workspaces[workspace] = { ...own, agents: { ...own.agents, [id]: { skills: [], hosts: [] } } };
    }
    return { ...configuration, settings: { ...configuration.settings, workspaces } };
  }
}
