import { createContext, useContext } from 'react';
import type { Authority } from '../../control/auth/authorities.js';
import type { sessionView } from '../../control/people/sessions.js';
import type { View } from './wire.js';

export type Session = View<typeof sessionView>;

export interface Me {
  session: Session;
  /** The one that the console is showing. Its `name` is the person's own name there. */
  workspace: Session['workspaces'][number];
  /** Whether to offer something. The server decides all the same. */
  can: (...authorities: Authority[]) => boolean;
  canDelegate: boolean;
}

export const MeContext = createContext<Me | null>(null);

export function useMe(): Me {
  return useContext(MeContext)!;
}
