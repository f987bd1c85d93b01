"""WPT's `*.any.js` files, which are run in a sandbox to learn their cases. `reading` is the way in."""
