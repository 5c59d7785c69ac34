// <html data-busy> is "true" from any input until all that follows from it has been painted.
function setBusy(owner, isBusy) {
  const owners = (window.specrecBusyOwners ??= new Set())
  if (isBusy) owners.add(owner)
  else owners.delete(owner)
  document.documentElement.dataset.busy = owners.size > 0
}
