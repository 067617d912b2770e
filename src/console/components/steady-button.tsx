/** A button that guards against accidental clicks, for actions that cannot be undone. */
import { type ComponentProps, type ReactNode, useEffect, useRef, useState } from 'react';

const SETTLE_MS = 500;

/** Where the element would be if nothing were scrolled, so that the user's own scrolling does not count as movement. */
function positionOf(element: HTMLElement | null): string {
  let { x, y } = element?.getBoundingClientRect() ?? { x: 0, y: 0 };
  for (let outer = element?.parentElement; outer; outer = outer.parentElement) {
    [x, y] = [x + outer.scrollLeft, y + outer.scrollTop];
  }
  return `${Math.round(x)} ${Math.round(y)}`;
}

/** Ignores clicks for half a second after it appears or moves on the page. */
export function SteadyButton({ onClick, disabled, ...rest }: ComponentProps<'button'>): ReactNode {
  const button = useRef<HTMLButtonElement>(null);
  const [isSteady, setSteady] = useState(false);

  useEffect(() => {
    let [lastPosition, movedAt, frame] = ['', 0, 0];
    const watch = (now: number): void => {
      const position = positionOf(button.current);
      if (position !== lastPosition) [lastPosition, movedAt] = [position, now];
      setSteady(now - movedAt >= SETTLE_MS);
      frame = requestAnimationFrame(watch);
    };
    frame = requestAnimationFrame(watch);
    return () => cancelAnimationFrame(frame);
  }, []);

  const isReady = isSteady && !disabled;
  return (
    <button
      ref={button}
      type="button"
      aria-disabled={!isReady}
      onClick={(event) => (isReady ? onClick?.(event) : event.preventDefault())}
      {...rest}
    />
  );
}
