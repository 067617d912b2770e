import type { Database } from '../db/database.js';
import type { Person, SampleAgent } from './participants.js';
import type { PaymentsApi } from './payments-api.js';

/** The running servers, as the story and the history see them. */
export interface DemoContext {
  api: PaymentsApi;
  folder: string;
  store: Database;
  signInLink(): Promise<string>;
  /** The person makes a key for the agent, and the agent is pointed at the proxy with it. */
  connect(person: Person, agentId: string): Promise<{ proxyUrl: string; call: SampleAgent }>;
}
