/** The type that the demo's walkthrough and sample history share. */
import type { Database } from '../db/database.js';
import type { Person, SampleAgent } from './participants.js';
import type { PaymentsApi } from './payments-api.js';

/** Access to the demo's running servers. */
export interface DemoContext {
  api: PaymentsApi;
  folder: string;
  store: Database;
  signInLink(): Promise<string>;
  /** Creates a key for the agent as `person`, and returns a client that uses the proxy with that key. */
  connect(person: Person, agentId: string): Promise<{ proxyUrl: string; call: SampleAgent }>;
}
