/** Prints each distinct line once, up to a limit, so that an agent failing in a loop cannot flood the terminal. */
export function eachOnce(say: (line: string) => void, most: number): (line: string) => void {
  const said = new Set<string>();
  return (line) => {
    if (said.has(line) || said.size >= most) return;
    said.add(line);
    say(line);
  };
}
