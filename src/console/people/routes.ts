/** The routes of the "People" section. */
import './people.css';
import type { RouteObject } from 'react-router';
import { Account } from './account.js';
import { Invite } from './invite.js';
import { Keys, NewKey } from './keys.js';
import { KeysLeft } from './keys-made.js';
import { People } from './people.js';
import { PersonPage } from './person.js';
import { EditRole, NewRole } from './role-form.js';
import { Roles } from './roles.js';

/** `+new` is not a valid id, so it cannot clash with a person or a role. */
export const peopleRoutes: RouteObject[] = [
  { path: 'people', Component: People },
  { path: 'people/+new', Component: Invite },
  { path: 'people/:id', Component: PersonPage },
  { path: 'people/:id/keys', Component: KeysLeft },
  { path: 'roles', Component: Roles },
  { path: 'roles/+new', Component: NewRole },
  { path: 'roles/:id', Component: EditRole },
  { path: 'keys', Component: Keys },
  { path: 'keys/+new', Component: NewKey },
  { path: 'account', Component: Account },
];
