<#
.SYNOPSIS
Keeps this machine's opfarm worker running in your desktop login, where the GPU is reachable.

.DESCRIPTION
With no switch, it copies itself into opfarm's home, and registers and starts a task for each of your logins.
A Windows service would run in session 0, away from the desktop.

.PARAMETER Remove
Stops the worker and removes the task.

.PARAMETER Work
What the task runs: the worker, started again whenever it dies.
#>
param(
    [switch] $Remove,
    [switch] $Work,
    [string] $OpfarmHome = $(if ($env:OPFARM_HOME) { $env:OPFARM_HOME } else { Join-Path $env:LOCALAPPDATA 'opfarm' })
)

$ErrorActionPreference = 'Stop'
$task = 'opfarm worker'
if (-not ($env:OPFARM_HOME -or $PSBoundParameters.ContainsKey('OpfarmHome') -or (Test-Path -LiteralPath (Join-Path $OpfarmHome 'venv')))) {
    # Python from the Microsoft Store writes to a private copy of LOCALAPPDATA.
    $private = Get-ChildItem -LiteralPath (Join-Path $env:LOCALAPPDATA 'Packages') -Filter 'PythonSoftwareFoundation.*' -ErrorAction Ignore |
        ForEach-Object { Get-Item -LiteralPath (Join-Path $_.FullName 'LocalCache/Local/opfarm/venv') -ErrorAction Ignore } |
        Sort-Object LastWriteTime | Select-Object -Last 1
    if ($private) { $OpfarmHome = $private.Parent.FullName }
}
$OpfarmHome = (Resolve-Path -LiteralPath $OpfarmHome).Path.TrimEnd('\')
$opfarm = Join-Path $OpfarmHome 'venv/Scripts/opfarm.exe'
$log = Join-Path $OpfarmHome 'worker.log'

function Start-Worker {
    $env:OPFARM_HOME = $OpfarmHome
    while ($true) {
        if (Test-Path -LiteralPath $log) { Move-Item -LiteralPath $log "$log.previous" -Force }
        $worker = Start-Process $opfarm 'work' -NoNewWindow -PassThru -RedirectStandardError $log
        $null = $worker.Handle  # Windows PowerShell loses the exit code unless the handle was read.
        $worker.WaitForExit()
        # 2 is final: this worker never joined, was removed, is a copy of another, or needs another version.
        if ($worker.ExitCode -in 0, 2) { exit $worker.ExitCode }
        Start-Sleep -Seconds 5
    }
}

function Remove-Task {
    if (Get-ScheduledTask -TaskName $task -ErrorAction Ignore) {
        Stop-ScheduledTask -TaskName $task
        Unregister-ScheduledTask -TaskName $task -Confirm:$false
    }
    # Stopping a task leaves what it started.
    Get-CimInstance Win32_Process -Filter "Name = 'opfarm.exe'" |
        Where-Object { $_.ExecutablePath -eq $opfarm -and $_.CommandLine -match '\swork\s*$' } |
        ForEach-Object { taskkill /PID $_.ProcessId /T /F | Out-Null }
}

function Add-Task {
    if (-not (Test-Path -LiteralPath $opfarm)) {
        throw "There is no $opfarm. First paste the PowerShell line from 'opfarm invite'."
    }
    Remove-Task
    $script = Join-Path $OpfarmHome 'opfarm-worker.ps1'
    if ($PSCommandPath -ne $script) { Copy-Item -LiteralPath $PSCommandPath $script -Force }
    $user = [Security.Principal.WindowsIdentity]::GetCurrent().Name
    $arguments = "-NoProfile -ExecutionPolicy Bypass -WindowStyle Hidden -File `"$script`" -Work -OpfarmHome `"$OpfarmHome`""
    $definition = @{
        Action    = New-ScheduledTaskAction -Execute 'powershell.exe' -Argument $arguments
        Trigger   = New-ScheduledTaskTrigger -AtLogOn -User $user
        Principal = New-ScheduledTaskPrincipal -UserId $user -LogonType Interactive
        # By default a task ends after three days, and when the power cord is pulled.
        Settings  = New-ScheduledTaskSettingsSet -ExecutionTimeLimit ([TimeSpan]::Zero) `
            -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries
    }
    Register-ScheduledTask -TaskName $task @definition | Out-Null
    Start-ScheduledTask -TaskName $task
    "The worker runs now and at each login. Its log is $log."
}

if ($Work) { Start-Worker } elseif ($Remove) { Remove-Task } else { Add-Task }
