/** The React context that holds the signed-in person and their authorities. */
import { createContext, useContext } from 'react';
import type { Authority } from '../../control/auth/authorities.js';
import type { sessionView } from '../../control/people/sessions.js';
import type { View } from './wire.js';

export type Session = View<typeof sessionView>;

export interface Me {
  session: Session;
  /** The workspace that the console is showing. Its `name` is the person's name in that workspace. */
  workspace: Session['workspaces'][number];
  /** Decides only whether to show a control. The server still checks the authority. */
  can: (...authorities: Authority[]) => boolean;
  canDelegate: boolean;
}

export const MeContext = createContext<Me | null>(null);

export function useMe(): Me {
  return useContext(MeContext)!;
}
