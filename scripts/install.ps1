# Installs bmo for the current user, on Windows.
param(
  # The URL or folder that holds SHA256SUMS and the archives.
  [string] $Release = $PSScriptRoot,
  [string] $Folder = $env:BMO_INSTALL_DIR
)
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

if (-not $Release) { throw 'Name the URL or folder of a release.' }
if (-not $Folder) { $Folder = Join-Path $HOME '.local/bin' }
$archive = 'bmo-windows-x64.zip'
$Folder = (New-Item -ItemType Directory -Force -Path $Folder).FullName
$destination = Join-Path $Folder 'bmo.exe'

# Unpacked beside its place, so that one rename installs it.
$work = (New-Item -ItemType Directory -Path (Join-Path $Folder ".bmo-install.$PID")).FullName
try {
  foreach ($name in 'SHA256SUMS', $archive) {
    if ($Release -match '^https?://') {
      Invoke-WebRequest -UseBasicParsing -TimeoutSec 600 -Uri "$($Release.TrimEnd('/'))/$name" -OutFile (Join-Path $work $name)
    } else {
      Copy-Item -LiteralPath (Join-Path $Release $name) -Destination $work
    }
  }

  $actual = (Get-FileHash -Algorithm SHA256 -LiteralPath (Join-Path $work $archive)).Hash
  if ((Get-Content -LiteralPath (Join-Path $work 'SHA256SUMS')) -notcontains "$actual  $archive") {
    throw "$archive does not match its checksum. Nothing was installed. Download the release again."
  }

  Expand-Archive -LiteralPath (Join-Path $work $archive) -DestinationPath $work
  $draft = Join-Path $work 'bmo.exe'
  if (Test-Path -LiteralPath $destination) {
    [IO.File]::Replace($draft, $destination, [NullString]::Value)
  } else {
    [IO.File]::Move($draft, $destination)
  }
} finally {
  Remove-Item -Recurse -Force -LiteralPath $work
}

"Installed $destination"
if (($env:PATH -split [IO.Path]::PathSeparator) -notcontains $Folder) { "Add $Folder to your PATH to start it as bmo." }
